#include "proxy/rewriters/oneshot.h"

#include <event2/event.h>
#include <stdlib.h>

struct oneshot {
    struct event_base *base;
    struct catalog_loader *loader;
    struct rewriter_pool *pool;
};

struct oneshot *oneshot_open(const char *upstream, const struct policy *policy, struct error *error)
{
    struct oneshot *oneshot = xcalloc(1, sizeof *oneshot);
    oneshot->base = event_base_new();
    if (!oneshot->base)
        error_errno(error, "cannot make an event loop");
    else
        oneshot->loader = catalog_loader_open(upstream, policy, false, error);
    if (oneshot->loader)
        oneshot->pool = rewriter_pool_new(oneshot->loader, oneshot->base, error);
    if (!oneshot->pool)
        oneshot_close_at(&oneshot);
    return oneshot;
}

void oneshot_close_at(struct oneshot **oneshot)
{
    if (!*oneshot)
        return;
    rewriter_pool_free((*oneshot)->pool);
    catalog_loader_close((*oneshot)->loader);
    if ((*oneshot)->base)
        event_base_free((*oneshot)->base);
    free(*oneshot);
    *oneshot = NULL;
}

const struct ruleset *oneshot_ruleset(const struct oneshot *oneshot)
{
    return rewriter_pool_rules(oneshot->pool)->ruleset;
}

static void keep_template(struct template *template, void *place)
{
    *(struct template **)place = template;
}

struct template *oneshot_rewrite(struct oneshot *oneshot, const struct rewrite_request *request)
{
    struct template *template = NULL;
    rewriter_pool_submit(oneshot->pool, request, "", keep_template, &template);
    while (!template)
        if (event_base_loop(oneshot->base, EVLOOP_ONCE) < 0)
            abort();
    return template;
}
