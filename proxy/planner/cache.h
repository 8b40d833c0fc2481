/* Plans by their statement's shape, or else by its exact text. The least recently used go first. */
#pragma once

#include "plan/template.h"

struct plan_cache;

NEVER_NULL struct plan_cache *plan_cache_new(size_t most_bytes);
void plan_cache_free(struct plan_cache *cache);
void plan_cache_clear(struct plan_cache *cache);

/* A plan for this very text, for the caller to release; or NULL. */
struct template *plan_cache_get(struct plan_cache *cache, const struct rewrite_request *request);
/* Retains the plan, unless it is too large to keep. */
void plan_cache_put(struct plan_cache *cache, const struct rewrite_request *request,
                    struct template *plan);
