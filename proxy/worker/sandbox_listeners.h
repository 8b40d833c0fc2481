/* The listeners that a runner bound inside its sandbox, on which everyone is its tenant. */
#pragma once

#include "common/handoff.h"
#include "proxy/worker/worker.h"

struct sandbox_listeners {
    struct worker *worker;
    struct link link;
    int connection;
    struct event *readable;
    struct handoff handoff;
    struct chain acceptors;
    struct chain clients;
};

void sandbox_listeners_open(struct worker *worker, int connection);
void sandbox_listeners_withdraw(struct sandbox_listeners *sandbox, const struct refusal *reason);
void sandbox_listeners_check(struct sandbox_listeners *sandbox);
