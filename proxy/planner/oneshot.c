#include "proxy/planner/oneshot.h"

#include <event2/event.h>
#include <stdlib.h>

#include "proxy/planner/source.h"

struct oneshot {
    struct event_base *base;
    struct rules_source *source;
    struct planner *planner;
};

struct oneshot *oneshot_open(const char *upstream, const struct policy *policy, struct error *error)
{
    struct oneshot *oneshot = xcalloc(1, sizeof *oneshot);
    oneshot->base = event_base_new();
    if (!oneshot->base)
        error_errno(error, "cannot make an event loop");
    else
        oneshot->source = rules_source_read_once(upstream, policy, error);
    if (oneshot->source)
        oneshot->planner = planner_new(oneshot->source, oneshot->base, error);
    if (!oneshot->planner)
        oneshot_close_at(&oneshot);
    return oneshot;
}

void oneshot_close_at(struct oneshot **oneshot)
{
    if (!*oneshot)
        return;
    planner_free((*oneshot)->planner);
    rules_source_close((*oneshot)->source);
    if ((*oneshot)->base)
        event_base_free((*oneshot)->base);
    free(*oneshot);
    *oneshot = NULL;
}

const struct ruleset *oneshot_ruleset(const struct oneshot *oneshot)
{
    return planner_ruleset(oneshot->planner);
}

static void keep_plan(struct template *plan, void *place)
{
    *(struct template **)place = plan;
}

struct template *oneshot_plan(struct oneshot *oneshot, const struct rewrite_request *request)
{
    struct template *plan = NULL;
    planner_submit(oneshot->planner, request, "", keep_plan, &plan);
    while (!plan)
        if (event_base_loop(oneshot->base, EVLOOP_ONCE) < 0)
            abort();
    return plan;
}
