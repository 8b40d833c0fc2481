/*
 * shape-check CONFIGURATION < TEXTS
 *
 * Plans each NUL-terminated text afresh, and compares that with what the cache gives for it. Prints
 * a line for each: "miss", "hit", or "DIFFERENT".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/config/config.h"
#include "proxy/rewriters/cache.h"
#include "proxy/rewriters/oneshot.h"
#include "rewrite/rewrite.h"

/* The encoded form holds all that is rendered, and all else that the proxy reads. */
static bool same_plan(const struct template *first, const struct template *second)
{
    AUTO_BUF struct buf a = {0};
    AUTO_BUF struct buf b = {0};
    template_encode(first, &a);
    template_encode(second, &b);
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

static const char *compare(struct rewriter *rewriter, struct template_cache *cache, const char *sql)
{
    const struct rewrite_request request = {sql, strlen(sql), .may_write = true,
                                            .lock_timeout_ms = 500};
    struct template *fresh = rewriter_rewrite(rewriter, &request);
    struct template *cached = template_cache_get(cache, &request);
    const char *verdict = !cached ? "miss" : same_plan(fresh, cached) ? "hit" : "DIFFERENT";
    if (cached)
        template_release(cached);
    else
        template_cache_put(cache, &request, fresh);
    template_release(fresh);
    return verdict;
}

int main(int argc, char **argv)
{
    struct error error = {"name the configuration"};
    struct config *config = argc == 2 ? config_load(argv[1], &error) : NULL;
    AUTO_ONESHOT struct oneshot *oneshot =
        config ? oneshot_open(config->proxy.upstream, &config->policy, &error) : NULL;
    config_free(config);
    if (!oneshot) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    struct rewriter *rewriter = rewriter_new(oneshot_ruleset(oneshot));
    struct template_cache *cache = template_cache_new((size_t)1 << 30);
    AUTO_FREE char *sql = NULL;
    for (size_t size = 0; getdelim(&sql, &size, '\0', stdin) > 0;)
        puts(compare(rewriter, cache, sql));
    template_cache_free(cache);
    rewriter_free(rewriter);
    return EXIT_SUCCESS;
}
