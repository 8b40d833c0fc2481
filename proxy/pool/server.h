/*
 * One connection to PostgreSQL. libpq logs in, on another thread, so that host lists,
 * TLS and passwords work just as its manual says. In between, the proxy speaks on its socket.
 */
#pragma once

#include "common/error.h"
#include "loader/hosts.h"
#include "proxy/io/channel.h"
#include "proxy/io/task.h"
#include "proxy/pool/backend.h"

struct server {
    struct task connecting;
    const char *upstream;
    struct error failure;
    struct pg_conn *connection; /* NULL when connecting failed */
    struct host *host;
    int64_t connected_us;
    struct channel channel;
    struct backend backend;

    /* The pool's. */
    struct pool *pool;
    struct link link;
    struct borrower *borrower;
    struct borrower *last_borrower;
    struct share *share;
    int64_t since_us;
    int64_t cancelled_us;
    bool cancel_hung;
};

/* Blocks. Sets `connection` or `failure`. */
void server_connect(struct task *connecting);
/* Starts speaking on the new connection. */
void server_adopt(struct server *server, struct event_base *base, void (*wake)(void *server));
/* Whether what was sent has gone unacknowledged for too long. Keepalives rest meanwhile. */
bool server_is_cut_off(const struct server *server);
/* Stops sending. The server rolls back what is open, and closes its side when it has finished. */
void server_hang_up(struct server *server);
/* No cancel may be in flight. */
void server_free(struct server *server);
