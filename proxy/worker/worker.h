/*
 * A thread with an event loop, its clients, and its own pools and audit writer. Workers share only
 * what is in `struct fleet`.
 */
#pragma once

#include "audit/monitor.h"
#include "proxy/pool/pool.h"
#include "proxy/rewriters/rewriter_pool.h"
#include "proxy/session/driver/session.h"
#include "proxy/worker/tenants.h"
#include "proxy/worker/upstreams.h"
#include "state/jwt/issuers.h"
#include "state/revocations.h"

#define SHUTDOWN_MESSAGE "terminating connection because rowfence is shutting down"

/* All that a reload can change. */
struct setup {
    const struct proxy_options *options;
    const struct audit_options *audit;
    SSL_CTX *tls; /* NULL when off */
    struct issuers *issuers;
};

struct fleet {
    char *state_dir;
    struct worker **workers;
    size_t worker_count;
    struct tenants tenants;
    int64_t spare_descriptors; /* for clients */
    atomic_int_fast64_t connections;
    atomic_int_fast64_t sessions;
    /* Offers a cancel request to the `serve` that this one took over from; or NULL. */
    void (*pass_on_cancel)(void *context, uint64_t key, int sender);
    void *cancel_context;
};

enum worker_stage {
    WORKER_SERVING,
    WORKER_VACANT,  /* it is retired, and has no client or sandbox left */
    WORKER_DRAINED, /* its clients are gone */
    WORKER_QUIET,   /* and so are its server connections and tasks */
};

/* An upstream server, as one worker uses it. */
struct site {
    struct pool pool;
    struct catalog_loader *loader;
    struct rewriter_pool *rewriters;
};

struct worker {
    struct fleet *fleet;
    size_t index;
    pthread_t thread;
    struct event_base *base;
    struct mailbox mailbox;
    struct thread_pool network; /* connects, and asks after silent hosts */
    struct thread_pool cancels;
    struct thread_pool hashers; /* this and the next can be kept busy by strangers */
    struct thread_pool relays;
    size_t relays_in_flight;
    struct task pause; /* see orders.c */
    pthread_barrier_t meeting;
    struct event *tick;
    int64_t swept_us;

    struct setup setup;
    struct site **sites; /* one for each upstream server */
    size_t site_count;
    struct session_group group;
    struct audit *audit;
    struct keyring *keyring;
    struct revocations *revocations;
    bool must_recheck;  /* every client, against the revocations and the setup */
    struct map secrets; /* of struct scram_secret, by password */

    struct chain acceptors;
    size_t next_worker;
    struct chain sandboxes;
    struct chain arriving; /* clients that are logging in, the oldest first */
    struct chain admitted;
    struct chain leaving; /* their last words are being sent */
    struct chain awake;   /* clients to advance in this turn of the loop */
    struct chain unflushed;
    struct map by_cancel_key;

    bool is_retired;           /* another `serve` accepts the new clients */
    int64_t drain_deadline_us; /* 0 unless draining */
    bool stopping;
    pthread_mutex_t report_lock; /* for the rest */
    struct monitor_gauges gauges;
    enum worker_stage stage;
};

void worker_refresh_credentials(struct worker *worker);
MUST_CHECK bool worker_flush_log(struct worker *worker);
/* NULL when the tenants are on different servers. */
struct site *worker_site_of(const struct worker *worker, const struct claims *claims);
/* False while its server has never been read, so that there are no rules for a session. */
MUST_CHECK bool site_is_ready(const struct site *site, struct refusal *refusal);
