/* Templates by their statement's shape, or else by its exact text. The least recently used go
 * first. */
#pragma once

#include "plan/template.h"

struct template_cache;

NEVER_NULL struct template_cache *template_cache_new(size_t most_bytes);
void template_cache_free(struct template_cache *cache);
void template_cache_clear(struct template_cache *cache);

/* A template for this very text, for the caller to release; or NULL. */
struct template *template_cache_get(struct template_cache *cache,
                                    const struct rewrite_request *request);
/* Retains the template, unless it is too large to keep. */
void template_cache_put(struct template_cache *cache, const struct rewrite_request *request,
                        struct template *template);
