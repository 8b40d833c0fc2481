/* Gets templates for the event loops: from a cache, or else from confined rewriter processes. */
#pragma once

#include "proxy/rewriters/request_queue.h"

struct event_base;

/* One for each event loop and loader, used on that loop's thread only. Nothing here blocks. */
struct rewriter_pool;

MUST_CHECK struct rewriter_pool *rewriter_pool_new(struct catalog_loader *loader,
                                                   struct event_base *base, struct error *error);
void rewriter_pool_free(struct rewriter_pool *pool);

/* They are replaced only between other callbacks. A template from earlier rules must not run. */
const struct rules *rewriter_pool_rules(const struct rewriter_pool *pool);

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
 * Without a request there is only the check, and `done` gets NULL or a refusal.
 */
NEVER_NULL struct queued_request *rewriter_pool_submit(struct rewriter_pool *pool,
                                                       const struct rewrite_request *request,
                                                       const char *tenant, rewrite_done *done,
                                                       void *context);
/* Call for a write that needed no check, so that the next one need not wait for its own either. */
void rewriter_pool_check_ahead(struct rewriter_pool *pool, int64_t now_us);
