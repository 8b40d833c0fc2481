/*
 * Hands the sandbox's listeners to the proxy or the gateway. That waits for the code's first
 * connection, so a command that makes none starts no service. If `serve` goes away during a run,
 * the next connection finds its successor or starts a private one.
 */
#pragma once

#include <poll.h>

#include "common/handoff.h"
#include "runner/network/service.h"

enum listener_kind {
    LISTENERS_FOR_DATABASE,
    LISTENERS_FOR_APIS,
    LISTENER_KINDS,
};

struct listener_group {
    enum listener_kind kind;
    const struct run_request *request;
    struct handoff handoff; /* owns the listeners */
    char private_socket[64];
    struct service service;
    int connection; /* open while the listeners are handed over */
    int attempts;
};

void listener_group_init(struct listener_group *group, enum listener_kind kind,
                         const struct run_request *request, const char *run);
/* Starts the private service ahead of any connection. */
MUST_CHECK bool listener_group_start_service(struct listener_group *group, struct error *error);
void listener_group_take(struct listener_group *group, const int *listeners, size_t count);

/* Fills up to HANDOFF_MAX_LISTENERS entries. Call listener_group_advance() when any of them is
 * ready. */
size_t listener_group_watch(const struct listener_group *group, struct pollfd *watched);
/* When it cannot go on, says why on standard error and closes the listeners. */
void listener_group_advance(struct listener_group *group);
void listener_group_end(struct listener_group *group);
