/* Asks a server to cancel what a connection is running, within a deadline. */
#pragma once

#include "proxy/pool/server.h"

/* Zero it, and set the first two members. */
struct cancels {
    struct thread_pool *threads;
    /* On the loop, once the server has acted, or the request has failed or been given up. */
    void (*done)(struct server *server);
    struct chain in_flight; /* the oldest first */
};

void cancels_send(struct cancels *cancels, struct server *server, int64_t now_us);
void cancels_give_up_overdue(struct cancels *cancels, int64_t now_us);
