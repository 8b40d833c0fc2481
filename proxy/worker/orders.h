/* What the supervising thread asks of a worker. */
#pragma once

#include "proxy/io/sockets.h"
#include "proxy/worker/loop.h"

/* Makes ready for upstream servers, without using them yet. The list only ever grows. */
MUST_CHECK bool worker_prepare(struct worker *worker, const struct audit_options *audit,
                               const struct upstream *upstreams, size_t count, struct error *error);
/* When it returns, the worker no longer uses the setup before. */
void worker_apply(struct worker *worker, struct setup setup);
/* Has it accept for the whole fleet. `handoffs` may be -1. The sockets stay the caller's. */
void worker_listen(struct worker *worker, const struct listeners *listeners, int handoffs);
/* Stops accepting, and serves those who are there. The worker that accepts must come first. */
void worker_retire(struct worker *worker);
/* Stops accepting, and ends each session when it is idle, or at the steady deadline. */
void worker_drain(struct worker *worker, int64_t deadline_us);
/* Adds its own to the gauges. */
void worker_add_gauges(struct worker *worker, struct monitor_gauges *gauges);

enum worker_stage worker_stage(struct worker *worker);
/* All workers must be quiet. */
void worker_join(struct worker *worker);
