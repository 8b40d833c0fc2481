/* What one run is asked to do. */
#pragma once

#include <sys/types.h>

#include "audit/options.h"
#include "common/claim_list.h"
#include "runner/options.h"

/* An API that the sandbox reaches through the gateway. */
struct endpoint {
    const char *host;
    uint16_t port;
};

struct run_request {
    const struct runner_options *options;
    const struct audit_options *audit;
    const char *config_path;
    const char *state_dir;
    const char *tenant;
    bool may_write;
    struct claim_list claims;
    const char *subject;        /* the one in `claims`, or NULL */
    const char *const *command; /* ends in a NULL */

    LIST_OF(const char *) secret_paths; /* hidden, like the configuration and state_dir */
    LIST_OF(struct endpoint) endpoints;
    const char *authority_path; /* the gateway's certificate */
    pid_t (*start_gateway)(const char *config_path, const char *socket_name, struct error *error);
};
