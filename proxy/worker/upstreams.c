/*
 * Guarantees that a policy takes effect on all servers or on none, and that a server which is down
 * holds up neither.
 *
 * Giving it to each server in turn, and taking it back at the first misfit, is tempting. But a
 * policy that shares a table would then show that table for a moment. So it is only tried against
 * each snapshot, and putting it in force cannot fail. A server that was down gets it untried, and
 * what does not fit there is out of reach.
 */
#include "proxy/worker/upstreams.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "proxy/base/note.h"

enum {
    POLL_US = 1000,
    /* How long the others are waited for, once one server has answered. */
    STRAGGLER_PATIENCE_US = 3 * 1000 * 1000
};

static bool open_upstream(struct upstreams *upstreams, const char *url, const struct policy *policy,
                          struct error *error)
{
    for (size_t i = 0; i < upstreams->count; i++) {
        if (strcmp(upstreams->items[i].url, url) == 0)
            return true;
    }
    struct catalog_loader *loader = catalog_loader_open(url, policy, true, error);
    if (!loader)
        return false;
    upstreams->items = xrealloc(upstreams->items, (upstreams->count + 1) * sizeof(struct upstream));
    upstreams->items[upstreams->count++] = (struct upstream){xstrdup(url), loader};
    return true;
}

/* A fresh look at one server. */
struct reading {
    struct catalog_loader *loader;
    uint64_t check;
    struct rules *rules;
    struct checks checks;
};

static bool has_passed(const struct reading *reading)
{
    return reading->checks.passed[CHECK_ALL] >= reading->check;
}

/* A first reading may be of a large schema, and ends by itself if its server is silent. */
static bool is_awaited(const struct reading *reading, bool is_late)
{
    if (has_passed(reading) || reading->checks.failed >= reading->check)
        return false;
    return !is_late || (!reading->rules->ruleset && !reading->checks.failed);
}

static void await_readings(struct reading *readings, size_t count)
{
    int64_t late_us = INT64_MAX;
    for (bool awaited = true; awaited;) {
        usleep(POLL_US);
        int64_t now = clock_steady_us();
        awaited = false;
        for (struct reading *reading = readings; reading < readings + count; reading++) {
            rules_release(reading->rules);
            reading->rules = catalog_loader_current(reading->loader, &reading->checks);
            if (has_passed(reading) && late_us == INT64_MAX)
                late_us = now + STRAGGLER_PATIENCE_US;
            awaited = is_awaited(reading, now > late_us) || awaited;
        }
    }
}

static bool judge(const struct reading *readings, size_t count, const struct policy *policy,
                  struct error *error)
{
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        if (has_passed(&readings[i]) &&
            !catalog_loader_admits(readings[i].loader, readings[i].rules, policy, error))
            return false;
        passed += has_passed(&readings[i]);
    }
    if (!passed)
        *error = readings[0].checks.cause;
    else if (passed < count)
        note("%zu of %zu upstream servers cannot be read; their tenants are refused until they can",
             count - passed, count);
    return passed;
}

bool upstreams_try(struct upstreams *upstreams, const struct proxy_options *options,
                   const struct policy *policy, struct error *error)
{
    bool opened = open_upstream(upstreams, options->upstream, policy, error);
    for (size_t i = 0; opened && i < options->shard_count; i++)
        opened = open_upstream(upstreams, options->shards[i].upstream, policy, error);
    if (!opened)
        return false;

    AUTO_FREE struct reading *readings = xcalloc(upstreams->count, sizeof *readings);
    size_t count = 0;
    for (size_t i = 0; i < upstreams->count; i++) {
        struct catalog_loader *loader = upstreams->items[i].loader;
        if (!proxy_uses_upstream(options, upstreams->items[i].url))
            continue;
        catalog_loader_suspend(loader, false);
        readings[count++] = (struct reading){
            .loader = loader, .check = catalog_loader_request_check(loader, CHECK_ALL)};
    }
    await_readings(readings, count);
    bool fits = judge(readings, count, policy, error);
    for (size_t i = 0; i < count; i++)
        rules_release(readings[i].rules);
    return fits;
}

void upstreams_use(const struct upstreams *upstreams, const struct proxy_options *options,
                   const struct policy *policy)
{
    for (size_t i = 0; i < upstreams->count; i++) {
        bool is_used = proxy_uses_upstream(options, upstreams->items[i].url);
        catalog_loader_suspend(upstreams->items[i].loader, !is_used);
        if (is_used)
            catalog_loader_set_policy(upstreams->items[i].loader, policy);
    }
}

void upstreams_free(struct upstreams *upstreams)
{
    for (size_t i = 0; i < upstreams->count; i++) {
        catalog_loader_close(upstreams->items[i].loader);
        free(upstreams->items[i].url);
    }
    free(upstreams->items);
}
