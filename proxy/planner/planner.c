/*
 * Gives jobs to helpers, of which it keeps as many as the load needs.
 *
 * New rules are adopted only in a callback of the planner's own, so within any other callback the
 * generation, the ruleset and the cached plans agree.
 */
#include "proxy/planner/planner.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "proxy/planner/cache.h"
#include "proxy/planner/helper.h"
#include "proxy/planner/jobs.h"
#include "proxy/planner/protocol.h"
#include "proxy/planner/source.h"

#ifdef ROWFENCE_SANITIZED
#define SLOWDOWN 3
#else
#define SLOWDOWN 1
#endif

enum {
    CACHE_BYTES = 32 * 1024 * 1024,
    MAX_HELPERS = 8,
    BUDGET_MS = 2000 * SLOWDOWN,
    BUDGET_MS_PER_MB = 2000 * SLOWDOWN,
    START_BUDGET_MS = 60000,
    GROW_AFTER_US = 10 * 1000, /* a wait this long for a helper starts another */
    SPARE_IDLE_US = 60 * 1000 * 1000,
    CHECK_PATIENCE_US = 5 * 1000 * 1000,
};

struct slot {
    enum slot_state {
        SLOT_EMPTY,
        SLOT_STARTING,
        SLOT_IDLE,
        SLOT_BUSY,
        SLOT_STOPPING,
    } state;
    struct planner *planner;
    struct helper *helper;
    struct planner_job *job;
    int64_t idle_since_us;
};

struct planner {
    struct rules_source *source;
    struct event_base *base;
    struct rules *rules;
    struct checks checks;
    struct plan_cache *cache;
    int news; /* an eventfd that the source signals */
    struct event *news_event;
    struct event *timer;

    struct slot slots[MAX_HELPERS];
    bool cannot_start; /* the last helper did not */
    struct jobs jobs;
};

static size_t count_slots(const struct planner *planner, enum slot_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_HELPERS; i++)
        count += planner->slots[i].state == state;
    return count;
}

static struct slot *find_slot(struct planner *planner, enum slot_state state)
{
    for (size_t i = 0; i < MAX_HELPERS; i++)
        if (planner->slots[i].state == state)
            return &planner->slots[i];
    return NULL;
}

static void settle(struct planner *planner);

static void on_helper_gone(void *context)
{
    struct slot *slot = context;
    helper_free(slot->helper);
    *slot = (struct slot){.planner = slot->planner};
    settle(slot->planner);
}

/* Returns the job that it was running, if any. */
static struct planner_job *vacate(struct slot *slot, enum slot_state next)
{
    struct planner_job *job = slot->job;
    if (job)
        job_stop(job);
    slot->job = NULL;
    slot->state = next;
    slot->idle_since_us = clock_steady_us();
    if (next == SLOT_STOPPING)
        helper_stop(slot->helper, on_helper_gone);
    return job;
}

static void fail_to_start(struct planner *planner, const char *why)
{
    if (!planner->cannot_start)
        fprintf(stderr, "rowfence: cannot start " HELPER_PROGRAM ": %s\n", why);
    planner->cannot_start = true;
    if (find_slot(planner, SLOT_BUSY) || find_slot(planner, SLOT_IDLE))
        return;
    for (struct planner_job *job; (job = jobs_next(&planner->jobs, SIZE_MAX));)
        job_refuse(job, "58000", RULE_NAME_NO_PLANNER,
                   "rowfence cannot start the process that checks statements",
                   "Try again. The operator finds the cause in rowfence's output.");
}

static void take_greeting(struct slot *slot, bool replied, const char *reply, size_t length)
{
    bool ready = replied && length == 0;
    vacate(slot, ready ? SLOT_IDLE : SLOT_STOPPING);
    if (ready) {
        slot->planner->cannot_start = false;
        return;
    }
    AUTO_FREE char *why = replied ? xstrndup(reply, length) : xstrdup("it died or stalled");
    fail_to_start(slot->planner, why);
}

static bool names_the_unknown(const struct template *plan)
{
    return plan->refusal && strncmp(plan->refusal->rule, "unknown-", 8) == 0;
}

/* What is unknown may have been created a moment ago, and need not be code. */
static void take_plan(struct planner *planner, struct planner_job *job, struct template *plan)
{
    job_finish(job, plan);
    if (names_the_unknown(plan) && job->depth != CHECK_ALL) {
        job->depth = CHECK_ALL;
        job->check = rules_source_request_check(planner->source, CHECK_ALL);
    }
    if (names_the_unknown(plan) || template_uses_schema(plan))
        job_await_check(job);
    else
        plan_cache_put(planner->cache, &job->request, plan);
}

/* Clients are told the cause, but not the server's address. */
static void refuse_unreachable(struct planner_job *job, const struct error *error)
{
    const char *cause = strstr(error->message, "failed: ");
    AUTO_FREE char *message =
        xasprintf("rowfence cannot connect to the database server: %s",
                  cause ? cause + strlen("failed: ") : "see its log for the cause");
    job_refuse(job, "08006", "", message, "");
}

/* A plan enters the cache only now, or the next statement would get it unchecked. */
static void end_waits(struct planner *planner, int64_t now)
{
    const struct checks *checks = &planner->checks;
    CHAIN_EACH(job, &planner->jobs.awaiting_check, struct planner_job, link) {
        if (job->check <= checks->passed[job->depth]) {
            if (job->plan && !names_the_unknown(job->plan))
                plan_cache_put(planner->cache, &job->request, job->plan);
            job_pass_check(job);
        } else if (job->check <= checks->unreachable) {
            refuse_unreachable(job, &checks->cause);
        } else if (now - job->waiting_since_us > CHECK_PATIENCE_US) {
            job_refuse(job, "58000", "schema-not-current",
                       "rowfence cannot read the current schema, and runs nothing on an old one",
                       "Try again. A migration may be holding a lock.");
        }
    }
}

static void on_helper(enum helper_outcome outcome, const char *reply, size_t length, void *context)
{
    static const char hint[] = "Split it into smaller statements, or nest it less deeply.";
    struct slot *slot = context;
    bool replied = outcome == HELPER_REPLIED;
    if (slot->state == SLOT_STARTING) {
        take_greeting(slot, replied, reply, length);
    } else {
        struct template *plan =
            replied ? template_decode(reply, length, slot->job->request.length) : NULL;
        struct planner_job *job = vacate(slot, plan ? SLOT_IDLE : SLOT_STOPPING);
        if (plan)
            take_plan(slot->planner, job, plan);
        else if (job && outcome == HELPER_STALLED)
            job_refuse(job, SQLSTATE_OVER_LIMIT, "planner-deadline",
                       "the statement is too complex: checking it took too long", hint);
        else if (job)
            job_refuse(job, SQLSTATE_OVER_LIMIT, "planner-crash",
                       "the statement is too complex: the parser ran out of memory or crashed",
                       hint);
    }
    settle(slot->planner);
}

static void start_helper(struct planner *planner)
{
    struct slot *slot = find_slot(planner, SLOT_EMPTY);
    if (!slot || find_slot(planner, SLOT_STARTING))
        return;
    struct error error;
    slot->helper =
        helper_start(rules_source_program(planner->source), planner->base, on_helper, slot, &error);
    if (!slot->helper) {
        fail_to_start(planner, error.message);
        return;
    }
    slot->state = SLOT_STARTING;
    helper_ask(slot->helper, &planner->rules->encoded, START_BUDGET_MS);
}

/* A tenant gets one helper, and a second only while half of them are left for others. */
static struct planner_job *next_job(struct planner *planner)
{
    size_t share = count_slots(planner, SLOT_BUSY) < MAX_HELPERS / 2 ? 2 : 1;
    return jobs_next(&planner->jobs, share);
}

static void run_job(struct slot *slot, struct planner_job *job)
{
    job_start(job);
    slot->job = job;
    slot->state = SLOT_BUSY;
    helper_ask(slot->helper, &job->question,
               BUDGET_MS + (int64_t)(job->request.length * BUDGET_MS_PER_MB >> 20));
}

/* Returns a job that lacks only a helper, if one is left. */
static struct planner_job *dispatch_jobs(struct planner *planner)
{
    struct planner_job *job;
    struct slot *slot;
    while ((job = next_job(planner)) && (slot = find_slot(planner, SLOT_IDLE))) {
        /* Many clients often send the same new statement at once. */
        struct template *plan = plan_cache_get(planner->cache, &job->request);
        if (plan)
            take_plan(planner, job, plan);
        else
            run_job(slot, job);
    }
    return job;
}

static void wake_within(struct planner *planner, int64_t microseconds)
{
    event_add(planner->timer, &(struct timeval){microseconds / 1000000, microseconds % 1000000});
}

/* Does whatever can be done now, and sets the timer for the rest. Only from the loop. */
static void settle(struct planner *planner)
{
    int64_t now = clock_steady_us();
    struct planner_job *job = dispatch_jobs(planner);
    end_waits(planner, now);
    size_t working = count_slots(planner, SLOT_IDLE) + count_slots(planner, SLOT_BUSY);
    if (job ? working == 0 || now - job->waiting_since_us >= GROW_AFTER_US
            : working == 0 && !planner->cannot_start)
        start_helper(planner);

    for (size_t i = MAX_HELPERS; i-- > 0 && count_slots(planner, SLOT_IDLE) > 1;) {
        struct slot *slot = &planner->slots[i];
        if (slot->state == SLOT_IDLE && now - slot->idle_since_us > SPARE_IDLE_US)
            vacate(slot, SLOT_STOPPING);
    }
    wake_within(planner, job                                  ? GROW_AFTER_US
                         : planner->jobs.awaiting_check.count ? CHECK_PATIENCE_US / 10
                                                              : SPARE_IDLE_US);
    jobs_deliver(&planner->jobs);
}

static void on_timer(evutil_socket_t unused, short what, void *planner)
{
    (void)unused;
    (void)what;
    settle(planner);
}

/* Nothing made under the old rules survives: no plan, no helper and no answer in waiting. */
static void discard_old_work(struct planner *planner)
{
    plan_cache_clear(planner->cache);
    for (size_t i = 0; i < MAX_HELPERS; i++) {
        struct slot *slot = &planner->slots[i];
        bool alive = slot->state != SLOT_EMPTY && slot->state != SLOT_STOPPING;
        struct planner_job *job = alive ? vacate(slot, SLOT_STOPPING) : NULL;
        if (job)
            job_start_again(job);
    }
    CHAIN_EACH(job, &planner->jobs.awaiting_check, struct planner_job, link) {
        if (job->plan)
            job_start_again(job);
    }
}

static void on_news(evutil_socket_t news, short what, void *context)
{
    (void)what;
    struct planner *planner = context;
    eventfd_t count;
    eventfd_read(news, &count);
    jobs_deliver(&planner->jobs);

    struct rules *old = planner->rules;
    planner->rules = rules_source_current(planner->source, &planner->checks);
    if (planner->rules != old)
        discard_old_work(planner);
    rules_release(old);
    settle(planner);
}

struct planner *planner_new(struct rules_source *source, struct event_base *base,
                            struct error *error)
{
    int news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (news < 0) {
        error_errno(error, "cannot make an eventfd");
        return NULL;
    }
    struct planner *planner = xmalloc(sizeof *planner);
    *planner = (struct planner){
        .source = source,
        .base = base,
        .cache = plan_cache_new(CACHE_BYTES),
        .news = news,
        .news_event = event_new(base, news, EV_READ | EV_PERSIST, on_news, planner),
        .timer = evtimer_new(base, on_timer, planner),
    };
    if (!planner->news_event || !planner->timer)
        abort();
    for (size_t i = 0; i < MAX_HELPERS; i++)
        planner->slots[i].planner = planner;

    rules_source_subscribe(source, news);
    planner->rules = rules_source_current(source, &planner->checks);
    /* A helper dies with the thread that starts it, so the first is left to the loop's thread. */
    wake_within(planner, 0);
    if (event_add(planner->news_event, NULL) == 0)
        return planner;
    error_errno(error, "cannot watch an eventfd");
    planner_free(planner);
    return NULL;
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    for (size_t i = 0; i < MAX_HELPERS; i++) {
        if (planner->slots[i].job)
            job_free(planner->slots[i].job);
        if (planner->slots[i].helper)
            helper_free(planner->slots[i].helper);
    }
    jobs_free(&planner->jobs);

    rules_source_unsubscribe(planner->source, planner->news);
    event_free(planner->news_event);
    event_free(planner->timer);
    close(planner->news);
    plan_cache_free(planner->cache);
    rules_release(planner->rules);
    free(planner);
}

uint64_t planner_generation(struct planner *planner)
{
    return planner->rules->generation;
}

const struct ruleset *planner_ruleset(struct planner *planner)
{
    return planner->rules->ruleset;
}

int64_t planner_current_until(struct planner *planner, bool for_write)
{
    int64_t all = planner->rules->current_until_us;
    int64_t code = planner->rules->code_current_until_us;
    return for_write && code < all ? code : all;
}

struct template *planner_cached(struct planner *planner, const struct rewrite_request *request)
{
    return plan_cache_get(planner->cache, request);
}

struct planner_job *planner_submit(struct planner *planner, const struct rewrite_request *request,
                                   const char *tenant, planner_done *done, void *context)
{
    struct planner_job *job = jobs_add(&planner->jobs, request, tenant, done, context);
    job->check = rules_source_request_check(planner->source, CHECK_CODE);
    if (dispatch_jobs(planner) || job->link.chain)
        wake_within(planner, 0);
    return job;
}

struct planner_job *planner_check(struct planner *planner, const char *tenant, planner_done *done,
                                  void *context)
{
    return planner_submit(planner, NULL, tenant, done, context);
}
