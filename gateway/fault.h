/* Why a call got the gateway's own answer in place of the API's. */
#pragma once

#include "common/error.h"

enum fault_rule {
    FAULT_NONE,
    FAULT_REQUEST,
    FAULT_REQUEST_TIMEOUT,
    FAULT_REQUEST_SIZE,
    FAULT_HEADER_SIZE,
    FAULT_HOST, /* this and the next three stand in the order in which they are checked */
    FAULT_TENANT,
    FAULT_PATH,
    FAULT_METHOD,
    FAULT_ADDRESS,
    FAULT_RATE,
    FAULT_RESPONSE_SIZE,
    FAULT_TIMEOUT,
    FAULT_UPSTREAM,
    FAULT_SECRET,
    FAULT_STATE,
    FAULT_AUDIT,
    FAULT_ENDED,
};

struct fault {
    enum fault_rule rule;
    char message[512];   /* for the sandbox; printable ASCII */
    struct error detail; /* for the operator alone: it may name the host's files */
    int64_t retry_after_s;
};

struct fault_kind {
    const char *name;
    int status;
    bool refusal; /* a rule was broken; otherwise something failed */
    const char *status_text;
};

NEVER_NULL const struct fault_kind *fault_kind(enum fault_rule rule);

/* Returns false, like error_set(). Leaves `detail` as it is. */
PRINTF_LIKE(3, 4)
bool fault_set(struct fault *fault, enum fault_rule rule, const char *format, ...);
