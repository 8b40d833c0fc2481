/*
 * A thread with an event loop, its clients, and its own pools, rewriter pools and audit writer.
 * Workers share only what is in `struct fleet`. These functions are for the thread that supervises
 * them.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdatomic.h>

#include "audit/monitor.h"
#include "proxy/io/sockets.h"
#include "proxy/rewriters/rewriter_pool.h"
#include "proxy/worker/tenants.h"

struct upstream {
    char *url;
    struct catalog_loader *rules;
    bool in_use;
};

/* All that a reload can change. It stays as it is while workers use it. */
struct setup {
    const struct proxy_options *options;
    const struct audit_options *audit;
    SSL_CTX *tls;               /* NULL when off */
    struct upstream *upstreams; /* only ever added to, so that an index keeps its meaning */
    size_t upstream_count;
};

struct fleet {
    char *state_dir;
    struct worker **workers;
    size_t worker_count;
    struct tenants tenants;
    int64_t spare_descriptors; /* for clients */
    atomic_int_fast64_t connections;
    atomic_int_fast64_t sessions;
};

MUST_CHECK struct worker *worker_launch(struct fleet *fleet, size_t index, struct error *error);
/* Makes ready for a setup's upstream servers, without using it yet. */
MUST_CHECK bool worker_prepare(struct worker *worker, const struct setup *setup,
                               struct error *error);
/* When it returns, the worker no longer uses the setup before. */
void worker_apply(struct worker *worker, const struct setup *setup);
/* Has it accept for the whole fleet. `handoffs` may be -1. The sockets stay the caller's. */
void worker_listen(struct worker *worker, const struct listeners *listeners, int handoffs);
/* Stops accepting, and ends each session when it is idle, or at the steady deadline. */
void worker_drain(struct worker *worker, int64_t deadline_us);
/* Adds its own to the gauges. */
void worker_add_gauges(struct worker *worker, struct monitor_gauges *gauges);

enum worker_stage {
    WORKER_SERVING,
    WORKER_DRAINED, /* its clients are gone */
    WORKER_QUIET,   /* and so are its server connections and tasks */
};
enum worker_stage worker_stage(struct worker *worker);
/* All workers must be quiet. */
void worker_join(struct worker *worker);
