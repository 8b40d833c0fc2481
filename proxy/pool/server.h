/*
 * One connection to PostgreSQL. libpq logs in and cancels, on other threads, so that host lists,
 * TLS and passwords work just as its manual says. In between, the proxy speaks on its socket.
 */
#pragma once

#include "common/error.h"
#include "proxy/io/channel.h"
#include "proxy/io/task.h"
#include "proxy/pool/backend.h"

struct server {
    struct task connecting;
    const char *upstream;
    struct error failure;
    struct pg_conn *connection; /* NULL when connecting failed */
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
};

/* Blocks. Sets `connection` or `failure`. */
void server_connect(struct task *connecting);
/* Starts speaking on the new connection. */
void server_adopt(struct server *server, struct event_base *base, void (*wake)(void *server));
/* Calls `done` on the loop once the server has acted on the request. */
void server_cancel(struct server *server, struct thread_pool *threads,
                   void (*done)(struct server *server));
/* Stops sending. The server rolls back what is open, and closes its side when it has finished. */
void server_hang_up(struct server *server);
/* No cancel may be in flight. */
void server_free(struct server *server);
