/*
 * A job waits in its tenant's lane, runs in a helper, may wait for a look at the schema, and is
 * then delivered. Lanes take turns, and no tenant can occupy every helper.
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
#include <sys/queue.h>
#include <unistd.h>

#include "common/clock.h"
#include "proxy/planner/cache.h"
#include "proxy/planner/helper.h"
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
    CHECK_PATIENCE_US = 3 * 1000 * 1000,
    MAX_ATTEMPTS = 5, /* each change of the rules starts a running job again */
};

TAILQ_HEAD(job_list, planner_job);

struct planner_job {
    TAILQ_ENTRY(planner_job) link;
    struct job_list *list; /* the one that it is in; NULL while it runs */
    struct planner *planner;
    struct lane *lane;
    struct buf question;
    struct plan_request request; /* points into the question */
    planner_done *done;          /* NULL once cancelled */
    void *context;
    struct plan *plan;
    int attempts;
    int64_t waiting_since_us;
    uint64_t check; /* the look at the schema that it asked for, or 0 */
};

/* Exists while the tenant has jobs. */
struct lane {
    TAILQ_ENTRY(lane) link;
    struct job_list waiting;
    size_t jobs;
    size_t running;
    char tenant[];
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
    uint64_t checks_done;
    struct plan_cache *cache;
    int news; /* an eventfd that the source signals */
    struct event *news_event;
    struct event *timer;

    struct slot slots[MAX_HELPERS];
    bool cannot_start; /* the last helper did not */
    struct map lanes_by_tenant;
    TAILQ_HEAD(, lane) lanes; /* whoever was served longest ago comes first */
    struct job_list awaiting_check;
    struct job_list finished;
};

static void move_job(struct planner_job *job, struct job_list *list)
{
    if (job->list)
        TAILQ_REMOVE(job->list, job, link);
    job->list = list;
    if (list)
        TAILQ_INSERT_TAIL(list, job, link);
}

static void free_job(struct planner_job *job)
{
    struct lane *lane = job->lane;
    move_job(job, NULL);
    if (--lane->jobs == 0) {
        TAILQ_REMOVE(&job->planner->lanes, lane, link);
        free(map_remove_text(&job->planner->lanes_by_tenant, lane->tenant));
    }
    if (job->plan)
        plan_release(job->plan);
    buf_free(&job->question);
    free(job);
}

static void finish_job(struct planner_job *job, struct plan *plan)
{
    if (job->plan)
        plan_release(job->plan);
    job->plan = plan;
    move_job(job, &job->planner->finished);
}

static void refuse_job(struct planner_job *job, const char *sqlstate, const char *rule,
                       const char *message, const char *hint)
{
    struct refusal refusal;
    refusal_set(&refusal, sqlstate, rule, "%s", message);
    refusal_hint(&refusal, "%s", hint);
    finish_job(job, plan_of_refusal(&refusal));
}

static void enqueue_job(struct planner_job *job)
{
    if (!job->done) {
        free_job(job);
    } else if (++job->attempts > MAX_ATTEMPTS) {
        refuse_job(job, "40001", "schema-changing",
                   "the schema kept changing while this statement was checked", "Try again.");
    } else {
        job->waiting_since_us = clock_steady_us();
        move_job(job, &job->lane->waiting);
    }
}

static void deliver_jobs(struct planner *planner)
{
    for (struct planner_job *job; (job = TAILQ_FIRST(&planner->finished));) {
        TAILQ_REMOVE(&planner->finished, job, link);
        struct planner_job taken = *job;
        job->list = NULL;
        job->plan = NULL;
        free_job(job);
        if (taken.done)
            taken.done(taken.plan, taken.context);
        else
            plan_release(taken.plan);
    }
}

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
        job->lane->running--;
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
    struct lane *lane;
    TAILQ_FOREACH(lane, &planner->lanes, link)
    while (!TAILQ_EMPTY(&lane->waiting))
        refuse_job(TAILQ_FIRST(&lane->waiting), "58000", RULE_NAME_NO_PLANNER,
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

/* What is unknown may have been created a moment ago, so such a refusal is never kept. */
static void take_plan(struct planner_job *job, struct plan *plan)
{
    struct planner *planner = job->planner;
    bool unknown = plan->refusal && strncmp(plan->refusal->rule, "unknown-", 8) == 0;
    finish_job(job, plan);
    if (!unknown) {
        plan_cache_put(planner->cache, &job->request, plan);
        return;
    }
    if (!job->check)
        job->check = rules_source_request_check(planner->source);
    if (job->check > planner->checks_done) {
        job->waiting_since_us = clock_steady_us();
        move_job(job, &planner->awaiting_check);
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
        struct plan *plan = replied ? plan_decode(reply, length, slot->job->request.length) : NULL;
        struct planner_job *job = vacate(slot, plan ? SLOT_IDLE : SLOT_STOPPING);
        if (plan)
            take_plan(job, plan);
        else if (job && outcome == HELPER_STALLED)
            refuse_job(job, SQLSTATE_OVER_LIMIT, "planner-deadline",
                       "the statement is too complex: checking it took too long", hint);
        else if (job)
            refuse_job(job, SQLSTATE_OVER_LIMIT, "planner-crash",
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
    struct lane *lane;
    TAILQ_FOREACH(lane, &planner->lanes, link)
    if (lane->running < share && !TAILQ_EMPTY(&lane->waiting))
        return TAILQ_FIRST(&lane->waiting);
    return NULL;
}

static void run_job(struct slot *slot, struct planner_job *job)
{
    struct planner *planner = slot->planner;
    TAILQ_REMOVE(&planner->lanes, job->lane, link);
    TAILQ_INSERT_TAIL(&planner->lanes, job->lane, link);
    move_job(job, NULL);
    job->lane->running++;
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
        struct plan *plan = plan_cache_get(planner->cache, &job->request);
        if (plan)
            finish_job(job, plan);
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
    struct planner_job *job;
    while ((job = TAILQ_FIRST(&planner->awaiting_check)) &&
           now - job->waiting_since_us > CHECK_PATIENCE_US)
        move_job(job, &planner->finished);

    job = dispatch_jobs(planner);
    size_t working = count_slots(planner, SLOT_IDLE) + count_slots(planner, SLOT_BUSY);
    if (job ? working == 0 || now - job->waiting_since_us >= GROW_AFTER_US
            : working == 0 && !planner->cannot_start)
        start_helper(planner);

    for (size_t i = MAX_HELPERS; i-- > 0 && count_slots(planner, SLOT_IDLE) > 1;) {
        struct slot *slot = &planner->slots[i];
        if (slot->state == SLOT_IDLE && now - slot->idle_since_us > SPARE_IDLE_US)
            vacate(slot, SLOT_STOPPING);
    }
    wake_within(planner, job                                      ? GROW_AFTER_US
                         : !TAILQ_EMPTY(&planner->awaiting_check) ? CHECK_PATIENCE_US / 10
                                                                  : SPARE_IDLE_US);
    deliver_jobs(planner);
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
            enqueue_job(job);
    }
    while (!TAILQ_EMPTY(&planner->awaiting_check))
        enqueue_job(TAILQ_FIRST(&planner->awaiting_check));
}

static void on_news(evutil_socket_t news, short what, void *context)
{
    (void)what;
    struct planner *planner = context;
    eventfd_t count;
    eventfd_read(news, &count);
    deliver_jobs(planner);

    struct rules *old = planner->rules;
    planner->rules = rules_source_current(planner->source, &planner->checks_done);
    if (planner->rules != old)
        discard_old_work(planner);
    rules_release(old);

    for (struct planner_job *next, *job = TAILQ_FIRST(&planner->awaiting_check); job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (job->check <= planner->checks_done)
            move_job(job, &planner->finished);
    }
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
    TAILQ_INIT(&planner->lanes);
    TAILQ_INIT(&planner->awaiting_check);
    TAILQ_INIT(&planner->finished);
    for (size_t i = 0; i < MAX_HELPERS; i++)
        planner->slots[i].planner = planner;

    rules_source_subscribe(source, news);
    planner->rules = rules_source_current(source, &planner->checks_done);
    /* A helper dies with the thread that starts it, so the first is left to the loop's thread. */
    wake_within(planner, 0);
    if (event_add(planner->news_event, NULL) == 0)
        return planner;
    error_errno(error, "cannot watch an eventfd");
    planner_free(planner);
    return NULL;
}

static void free_jobs(struct job_list *list)
{
    for (struct planner_job *next, *job = TAILQ_FIRST(list); job; job = next) {
        next = TAILQ_NEXT(job, link);
        free_job(job);
    }
}

void planner_free(struct planner *planner)
{
    if (!planner)
        return;
    for (size_t i = 0; i < MAX_HELPERS; i++) {
        if (planner->slots[i].job)
            free_job(planner->slots[i].job);
        if (planner->slots[i].helper)
            helper_free(planner->slots[i].helper);
    }
    free_jobs(&planner->awaiting_check);
    free_jobs(&planner->finished);
    for (struct map_walk walk = {0}; map_next(&planner->lanes_by_tenant, &walk);)
        free_jobs(&((struct lane *)walk.value)->waiting);
    map_free(&planner->lanes_by_tenant, NULL);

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

struct plan *planner_cached(struct planner *planner, const struct plan_request *request)
{
    return plan_cache_get(planner->cache, request);
}

static struct lane *join_lane(struct planner *planner, const char *tenant)
{
    struct lane *lane = map_get_text(&planner->lanes_by_tenant, tenant);
    if (!lane) {
        lane = xcalloc(1, sizeof *lane + strlen(tenant) + 1);
        memcpy(lane->tenant, tenant, strlen(tenant) + 1);
        TAILQ_INIT(&lane->waiting);
        TAILQ_INSERT_TAIL(&planner->lanes, lane, link);
        map_put_text(&planner->lanes_by_tenant, tenant, lane);
    }
    lane->jobs++;
    return lane;
}

struct planner_job *planner_submit(struct planner *planner, const struct plan_request *request,
                                   const char *tenant, planner_done *done, void *context)
{
    struct planner_job *job = xmalloc(sizeof *job);
    *job = (struct planner_job){.planner = planner,
                                .lane = join_lane(planner, tenant),
                                .done = done,
                                .context = context,
                                .waiting_since_us = clock_steady_us()};
    if (request->length > PLAN_MAX_SQL_BYTES) {
        refuse_job(job, SQLSTATE_OVER_LIMIT, "statement-size",
                   "the statement is larger than the limit of 16 MB",
                   "Split it, or send the data as parameters or with COPY.");
    } else {
        protocol_add_settings(&job->question, request);
        buf_add(&job->question, request->sql, request->length);
        if (!protocol_read_request(&job->question, &job->request))
            abort();
        move_job(job, &job->lane->waiting);
    }
    if (dispatch_jobs(planner) || !TAILQ_EMPTY(&planner->finished))
        wake_within(planner, 0);
    return job;
}

void planner_cancel(struct planner_job *job)
{
    /* One that is running goes on, since stopping it would cost a helper. */
    job->done = NULL;
    if (job->list)
        free_job(job);
}
