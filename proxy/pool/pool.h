/*
 * One thread's connections to one upstream server. Tenants that wait take turns, each serving its
 * own clients in order. The fewer connections are free, the fewer one tenant may hold, and the last
 * is for a tenant that has none.
 */
#pragma once

#include "plan/refusal.h"
#include "proxy/base/options.h"
#include "proxy/pool/cancel.h"

/* A client, as the pool knows it. */
struct borrower {
    struct link link; /* while it waits */
    int64_t since_us;
    struct share *share;
    struct server *server;
    struct server *last_server; /* if no one has had it since */
};

struct pool_events {
    void (*granted)(struct borrower *borrower);
    void (*refused)(struct borrower *borrower, const struct refusal *refusal);
    void (*woken)(struct borrower *borrower); /* by its server connection */
};

/* Zero it, and set the first group. */
struct pool {
    const char *upstream;
    struct event_base *base;
    struct thread_pool *threads;
    struct cancels cancels; /* only its `threads` */
    const struct pool_events *events;
    const int64_t *now_us;
    struct pool_options options; /* this thread's part; a size of 0 empties the pool */

    struct chain idle; /* those that no one would miss first */
    struct chain lent;
    struct chain settling; /* waiting for a cancel to land */
    struct chain dying;    /* hung up on, and perhaps still at work */
    size_t connecting;
    size_t held; /* by tenants, which includes some that are settling or dying */
    bool asks_after_host;
    struct map shares;
    struct chain turns; /* of the tenants that wait, and are under `per_tenant` */
    size_t waiting;
    int64_t hung_up_us;  /* when a client last left with a connection, which is then lost */
    int64_t relieved_us; /* when a tenant that held nothing last had its wait ended */

    struct buf parameters; /* of a new connection */
    bool failing;          /* the last attempt to connect */
    int64_t retry_us;
};

/* It must be empty, and everyone must have left. */
void pool_free(struct pool *pool);
bool pool_is_empty(const struct pool *pool);
/* Whether a borrower waits for another to finish, rather than for a new connection. */
bool pool_is_exhausted(const struct pool *pool, const struct borrower *borrower);
/* Since when a tenant that holds nothing has waited for a full pool; INT64_MAX if none does. */
int64_t pool_starved_since(const struct pool *pool);
/* Enforces the time limits and the options. Call it a few times a second. */
void pool_tend(struct pool *pool);

void pool_join(struct pool *pool, struct borrower *borrower, const char *tenant);
/* A connection that it still holds is closed, after its work is cancelled if it is `running`. */
void pool_leave(struct pool *pool, struct borrower *borrower, bool running);

/* When this returns false, `granted` or `refused` follows. */
bool pool_acquire(struct pool *pool, struct borrower *borrower);
void pool_withdraw(struct pool *pool, struct borrower *borrower);
void pool_release(struct pool *pool, struct borrower *borrower);
void pool_cancel(struct pool *pool, struct server *server);
