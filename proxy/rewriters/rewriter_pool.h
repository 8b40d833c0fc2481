/* Gets templates for the event loops: from a cache, or else from confined helper processes. */
#pragma once

#include "proxy/rewriters/request_queue.h"

struct event_base;

/* One for each event loop and loader, used on that loop's thread only. Nothing here blocks. */
struct rewriter_pool;

MUST_CHECK struct rewriter_pool *rewriter_pool_new(struct catalog_loader *loader,
                                                   struct event_base *base, struct error *error);
void rewriter_pool_free(struct rewriter_pool *pool);

/*
 * Grows when the policy or the schema changes, but never in the middle of another's callback. A
 * template from an earlier generation must not run.
 */
uint64_t rewriter_pool_generation(struct rewriter_pool *pool);
/* Valid while the generation stays the same. */
const struct ruleset *rewriter_pool_ruleset(struct rewriter_pool *pool);

/*
 * Until when, on the steady clock, the ruleset may be relied on without a check. It moves on with
 * each look at the schema, and into the past as soon as a change is seen. For a write it
 * is ten times as long as the last quick check took, from its start, and 0.1 s at the most.
 */
int64_t rewriter_pool_current_until(struct rewriter_pool *pool, bool for_write);

/* A template for the caller to release, or NULL when the cache has none. */
struct template *rewriter_pool_cached(struct rewriter_pool *pool,
                                      const struct rewrite_request *request);

/*
 * Calls `done` once, later, from the loop, with a template of the current generation for it to
 * release. A crash or a missed deadline gives a template that is a refusal. Copies the request.
 * Requests are queued fairly between tenants. `done` may submit and cancel requests, but not free
 * the rewriter pool.
 *
 * A template that uses the schema comes only after a check for new code that began after this call.
 */
NEVER_NULL struct queued_request *rewriter_pool_submit(struct rewriter_pool *pool,
                                                       const struct rewrite_request *request,
                                                       const char *tenant, rewrite_done *done,
                                                       void *context);
/* The check alone. `done` gets NULL, or a template that is a refusal. */
NEVER_NULL struct queued_request *rewriter_pool_check(struct rewriter_pool *pool,
                                                      const char *tenant, rewrite_done *done,
                                                      void *context);
