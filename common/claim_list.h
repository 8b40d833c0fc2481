/* Named texts that a credential states about its holder. The subject is the one named "sub". */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define CLAIM_SUBJECT "sub"

enum {
    CLAIM_LIST_MAX_BYTES = 16 * 1024,
    CLAIM_LIST_MAX_COUNT = 100,
    CLAIM_SUBJECT_MAX_BYTES = 255 /* it goes into every log record */
};

/* Names and values in turn, each ending in a NUL. It owns nothing. A zeroed one is empty. */
struct claim_list {
    const char *bytes;
    size_t length;
};

void claim_list_add(struct buf *list, const char *name, const char *value);
struct claim_list claim_list_in(const struct buf *list);

/* Whether it is well formed, UTF-8 and within the limits, and has no name twice. */
MUST_CHECK bool claim_list_check(struct claim_list list, struct error *error);
/* NULL when there is none. Names are compared exactly. */
const char *claim_list_get(struct claim_list list, const char *name);
