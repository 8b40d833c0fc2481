/*
 * Lends the sandbox's listeners to the proxy or the gateway. That waits for the code's first
 * connection, so a command that makes none starts no service. If `serve` goes away during a run,
 * the next connection finds its successor or starts a private one.
 */
#pragma once

#include <poll.h>

#include "common/handoff.h"
#include "runner/network/service.h"

enum loan_kind {
    LOAN_DATABASE,
    LOAN_APIS,
    LOAN_KINDS,
};

struct loan {
    enum loan_kind kind;
    const struct run_request *request;
    struct handoff handoff; /* owns the listeners */
    char private_socket[64];
    struct service service;
    int connection; /* open while the listeners are lent */
    int attempts;
};

void loan_init(struct loan *loan, enum loan_kind kind, const struct run_request *request,
               const char *run);
/* Starts the private service ahead of any connection. */
MUST_CHECK bool loan_start_service(struct loan *loan, struct error *error);
void loan_take_listeners(struct loan *loan, const int *listeners, size_t count);

/* Fills up to HANDOFF_MAX_LISTENERS entries. Call loan_advance() when any of them is ready. */
size_t loan_watch(const struct loan *loan, struct pollfd *watched);
/* When it cannot go on, says why on standard error and closes the listeners. */
void loan_advance(struct loan *loan);
void loan_end(struct loan *loan);
