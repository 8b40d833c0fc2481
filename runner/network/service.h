/* A private proxy, relay or gateway, which lives for one run. */
#pragma once

#include "runner/request.h"

struct service {
    pid_t process; /* 0 when none was started */
    int lifeline;  /* its standard input, whose end stops it; or -1, and SIGTERM does */
    int report;    /* its standard output until it has said that it is ready; then -1 */
};
#define SERVICE_NONE ((struct service){.lifeline = -1, .report = -1})

/* Any program that says when it is ready, and ends with its input. NULL is this environment. */
MUST_CHECK bool service_start(struct service *service, const char *const *words,
                              char *const *environment, struct error *error);
/* Each will accept handoffs on `socket_name` in state_dir. A remote proxy gets a relay. */
MUST_CHECK bool service_start_proxy(struct service *service, const struct run_request *request,
                                    const char *socket_name, struct error *error);
MUST_CHECK bool service_start_gateway(struct service *service, const struct run_request *request,
                                      const char *socket_name, struct error *error);
/* Call when `report` is readable. Returns whether the service is ready. */
MUST_CHECK bool service_read_report(struct service *service);
/* Gives it time to write its audit records. */
void service_stop(struct service *service);
