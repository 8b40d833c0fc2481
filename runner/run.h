/*
 * One run of a command in a fresh sandbox.
 *
 *   host/     what the runner prepares outside: the view of the host, cgroups, streams, storage
 *   inside/   the sandbox's first process, which builds the rest and starts the command
 *   network/  the loan of the sandbox's listeners, and the record of what it tried to reach
 *   relay/    a program that stands in for a proxy on another host
 */
#pragma once

#include <sys/types.h>

#include "audit/options.h"
#include "runner/options.h"
#include "runner/result.h"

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
    const char *const *command; /* ends in a NULL */

    LIST_OF(const char *) secret_paths; /* hidden, like the configuration and state_dir */
    LIST_OF(struct endpoint) endpoints;
    const char *authority_path; /* the gateway's certificate */
    pid_t (*start_gateway)(const char *config_path, const char *socket_name, struct error *error);
};

/*
 * Takes over the standard streams and the handling of signals, so a process calls it once, while it
 * has one thread. Nothing of the sandbox is left when it returns.
 */
void run_command(const struct run_request *request, struct run_result *result);
