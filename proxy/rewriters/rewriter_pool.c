/*
 * The boundary to the confined rewriter. Guarantees that a process that crashes, stalls or sends
 * nonsense costs one refusal, and that no template outlives the rules that it was made under. It
 * assumes that template_decode() checks every offset. What a template means is not checked here.
 *
 * Adopting new rules as soon as the loader has them is tempting, but in
 *
 *     Parse, [ALTER TABLE], the process's reply
 *
 * the old template would pass for a new one. So rules change only in a callback of the pool's own,
 * which also discards every template, process and answer in waiting.
 */
#include "proxy/rewriters/rewriter_pool.h"

#include <event2/event.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "proxy/rewriters/cache.h"
#include "proxy/rewriters/process.h"
#include "proxy/rewriters/protocol.h"

#ifdef ROWFENCE_SANITIZED
#define SLOWDOWN 3
#else
#define SLOWDOWN 1
#endif

enum {
    CACHE_BYTES = 32 * 1024 * 1024,
    MAX_PROCESSES = 8,
    BUDGET_MS = 2000 * SLOWDOWN,
    BUDGET_MS_PER_MB = 2000 * SLOWDOWN,
    START_BUDGET_MS = 60000,
    GROW_AFTER_US = 10 * 1000, /* a wait this long for a process starts another */
    SPARE_IDLE_US = 60 * 1000 * 1000,
    CHECK_PATIENCE_US = 5 * 1000 * 1000,
    LOCK_PATIENCE_US = 60 * 1000 * 1000, /* where lock_timeout sets no limit */
};

struct slot {
    enum slot_state {
        SLOT_EMPTY,
        SLOT_STARTING,
        SLOT_IDLE,
        SLOT_BUSY,
        SLOT_STOPPING,
    } state;
    struct rewriter_pool *pool;
    struct rewriter_process *process;
    struct queued_request *queued;
    int64_t idle_since_us;
};

struct rewriter_pool {
    struct catalog_loader *loader;
    struct event_base *base;
    int program; /* the process's executable, kept open so that an upgrade cannot mix two releases
                  */
    struct rules *rules;
    struct checks checks;
    struct template_cache *cache;
    int news; /* an eventfd that the loader signals */
    struct event *news_event;
    struct event *timer;

    struct slot slots[MAX_PROCESSES];
    bool cannot_start; /* the last process did not */
    struct request_queue queue;
};

static size_t count_slots(const struct rewriter_pool *pool, enum slot_state state)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        count += pool->slots[i].state == state;
    return count;
}

static struct slot *find_slot(struct rewriter_pool *pool, enum slot_state state)
{
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        if (pool->slots[i].state == state)
            return &pool->slots[i];
    return NULL;
}

static void settle(struct rewriter_pool *pool);

static void on_process_gone(void *context)
{
    struct slot *slot = context;
    rewriter_process_free(slot->process);
    *slot = (struct slot){.pool = slot->pool};
    settle(slot->pool);
}

/* Returns the request that it was running, if any. */
static struct queued_request *vacate(struct slot *slot, enum slot_state next)
{
    struct queued_request *queued = slot->queued;
    if (queued)
        queued_stop(queued);
    slot->queued = NULL;
    slot->state = next;
    slot->idle_since_us = clock_steady_us();
    if (next == SLOT_STOPPING)
        rewriter_process_stop(slot->process, on_process_gone);
    return queued;
}

static void fail_to_start(struct rewriter_pool *pool, const char *why)
{
    if (!pool->cannot_start)
        fprintf(stderr, "rowfence: cannot start " REWRITER_PROGRAM ": %s\n", why);
    pool->cannot_start = true;
    if (find_slot(pool, SLOT_BUSY) || find_slot(pool, SLOT_IDLE))
        return;
    for (struct queued_request *queued; (queued = request_queue_next(&pool->queue, SIZE_MAX));)
        queued_refuse(queued, "58000", RULE_NAME_NO_PLANNER,
                      "rowfence cannot start the process that checks statements",
                      "Try again. The operator finds the cause in rowfence's output.");
}

static void take_greeting(struct slot *slot, bool replied, const char *reply, size_t length)
{
    bool ready = replied && length == 0;
    vacate(slot, ready ? SLOT_IDLE : SLOT_STOPPING);
    if (ready) {
        slot->pool->cannot_start = false;
        return;
    }
    AUTO_FREE char *why = replied ? xstrndup(reply, length) : xstrdup("it died or stalled");
    fail_to_start(slot->pool, why);
}

static bool meets_lock(const struct template *template)
{
    return template && template->refusal && strcmp(template->refusal->rule, RULE_NAME_LOCKED) == 0;
}

static bool names_the_unknown(const struct template *template)
{
    return meets_lock(template) ||
           (template->refusal && strncmp(template->refusal->rule, "unknown-", 8) == 0);
}

/* The only way into the cache. Any sooner, the next client would get the template unchecked. */
static void publish(struct rewriter_pool *pool, struct queued_request *queued)
{
    if (queued->template && !names_the_unknown(queued->template))
        template_cache_put(pool->cache, &queued->request, queued->template);
    queued_pass_check(queued);
}

/* What is unknown may have been created a moment ago, and need not be code. */
static void take_template(struct rewriter_pool *pool, struct queued_request *queued,
                          struct template *template)
{
    queued_finish(queued, template);
    if (names_the_unknown(template) && queued->depth != CHECK_ALL) {
        queued->depth = CHECK_ALL;
        queued->check = catalog_loader_request_check(pool->loader, CHECK_ALL);
    }
    if (names_the_unknown(template) || template_uses_schema(template))
        queued_await_check(queued);
    else
        publish(pool, queued);
}

/* It waits as it would on the server. The rules that follow the lock's end start it again. */
static bool waits_for_lock(const struct queued_request *queued, int64_t now)
{
    int64_t limit_us = (int64_t)queued->request.lock_timeout_ms * 1000;
    return queued->check && meets_lock(queued->template) &&
           now - queued->waiting_since_us < (limit_us ? limit_us : LOCK_PATIENCE_US);
}

static void end_waits(struct rewriter_pool *pool, int64_t now)
{
    const struct checks *checks = &pool->checks;
    CHAIN_EACH(queued, &pool->queue.awaiting_check, struct queued_request, link) {
        if (waits_for_lock(queued, now))
            continue;
        if (queued->check <= checks->passed[queued->depth]) {
            publish(pool, queued);
        } else if (queued->check <= checks->unreachable) {
            struct refusal refusal;
            refusal_of_unreachable(&refusal, checks->cause.message);
            queued_finish(queued, template_of_refusal(&refusal));
        } else if (now - queued->waiting_since_us > CHECK_PATIENCE_US) {
            queued_refuse(queued, "58000", "schema-not-current",
                          "rowfence cannot read the current schema, and runs nothing on an old one",
                          "Try again. A migration may be holding a lock.");
        }
    }
}

static void on_process(enum process_outcome outcome, const char *reply, size_t length,
                       void *context)
{
    static const char hint[] = "Split it into smaller statements, or nest it less deeply.";
    struct slot *slot = context;
    bool replied = outcome == PROCESS_REPLIED;
    if (slot->state == SLOT_STARTING) {
        take_greeting(slot, replied, reply, length);
    } else {
        struct template *template =
            replied ? template_decode(reply, length, slot->queued->request.length) : NULL;
        struct queued_request *queued = vacate(slot, template ? SLOT_IDLE : SLOT_STOPPING);
        if (template)
            take_template(slot->pool, queued, template);
        else if (queued && outcome == PROCESS_STALLED)
            queued_refuse(queued, SQLSTATE_OVER_LIMIT, "planner-deadline",
                          "the statement is too complex: checking it took too long", hint);
        else if (queued)
            queued_refuse(queued, SQLSTATE_OVER_LIMIT, "planner-crash",
                          "the statement is too complex: the parser ran out of memory or crashed",
                          hint);
    }
    settle(slot->pool);
}

static void start_process(struct rewriter_pool *pool)
{
    struct slot *slot = find_slot(pool, SLOT_EMPTY);
    if (!slot || find_slot(pool, SLOT_STARTING) || !pool->rules->ruleset)
        return;
    struct error error;
    slot->process = rewriter_process_start(pool->program, pool->base, on_process, slot, &error);
    if (!slot->process) {
        fail_to_start(pool, error.message);
        return;
    }
    slot->state = SLOT_STARTING;
    rewriter_process_give_rules(slot->process, &pool->rules->encoded, START_BUDGET_MS);
}

/* A tenant gets one process, and a second only while half of them are left for others. */
static struct queued_request *next_request(struct rewriter_pool *pool)
{
    size_t share = count_slots(pool, SLOT_BUSY) < MAX_PROCESSES / 2 ? 2 : 1;
    return request_queue_next(&pool->queue, share);
}

static void run_request(struct slot *slot, struct queued_request *queued)
{
    queued_start(queued);
    slot->queued = queued;
    slot->state = SLOT_BUSY;
    rewriter_process_ask(slot->process, &queued->question,
                         BUDGET_MS + (int64_t)(queued->request.length * BUDGET_MS_PER_MB >> 20));
}

/* Returns a request that lacks only a process, if one is left. */
static struct queued_request *dispatch_requests(struct rewriter_pool *pool)
{
    struct queued_request *queued;
    struct slot *slot;
    while ((queued = next_request(pool)) && (slot = find_slot(pool, SLOT_IDLE))) {
        /* Many clients often send the same new statement at once. */
        struct template *template = template_cache_get(pool->cache, &queued->request);
        if (template)
            take_template(pool, queued, template);
        else
            run_request(slot, queued);
    }
    return queued;
}

static void wake_within(struct rewriter_pool *pool, int64_t microseconds)
{
    event_add(pool->timer, &(struct timeval){microseconds / 1000000, microseconds % 1000000});
}

/* Does whatever can be done now, and sets the timer for the rest. Only from the loop. */
static void settle(struct rewriter_pool *pool)
{
    int64_t now = clock_steady_us();
    struct queued_request *queued = dispatch_requests(pool);
    end_waits(pool, now);
    size_t working = count_slots(pool, SLOT_IDLE) + count_slots(pool, SLOT_BUSY);
    if (queued ? working == 0 || now - queued->waiting_since_us >= GROW_AFTER_US
               : working == 0 && !pool->cannot_start)
        start_process(pool);

    for (size_t i = MAX_PROCESSES; i-- > 0 && count_slots(pool, SLOT_IDLE) > 1;) {
        struct slot *slot = &pool->slots[i];
        if (slot->state == SLOT_IDLE && now - slot->idle_since_us > SPARE_IDLE_US)
            vacate(slot, SLOT_STOPPING);
    }
    wake_within(pool, queued                             ? GROW_AFTER_US
                      : pool->queue.awaiting_check.count ? CHECK_PATIENCE_US / 10
                                                         : SPARE_IDLE_US);
    request_queue_deliver(&pool->queue);
}

static void on_timer(evutil_socket_t unused, short what, void *pool)
{
    (void)unused;
    (void)what;
    settle(pool);
}

/* Nothing made under the old rules survives: no template, no process and no answer in waiting. */
static void discard_old_work(struct rewriter_pool *pool)
{
    template_cache_clear(pool->cache);
    for (size_t i = 0; i < MAX_PROCESSES; i++) {
        struct slot *slot = &pool->slots[i];
        bool alive = slot->state != SLOT_EMPTY && slot->state != SLOT_STOPPING;
        struct queued_request *queued = alive ? vacate(slot, SLOT_STOPPING) : NULL;
        if (queued)
            queued_start_again(queued);
    }
    CHAIN_EACH(queued, &pool->queue.awaiting_check, struct queued_request, link) {
        if (queued->template)
            queued_start_again(queued);
    }
}

static void on_news(evutil_socket_t news, short what, void *context)
{
    (void)what;
    struct rewriter_pool *pool = context;
    eventfd_t count;
    eventfd_read(news, &count);
    request_queue_deliver(&pool->queue);

    struct rules *old = pool->rules;
    pool->rules = catalog_loader_current(pool->loader, &pool->checks);
    if (pool->rules != old)
        discard_old_work(pool);
    rules_release(old);
    settle(pool);
}

struct rewriter_pool *rewriter_pool_new(struct catalog_loader *loader, struct event_base *base,
                                        struct error *error)
{
    AUTO_FREE char *path = file_find_program(REWRITER_PROGRAM, error);
    if (!path)
        return NULL;
    int program = open(path, O_PATH | O_CLOEXEC);
    int news = program < 0 ? -1 : eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (news < 0) {
        error_errno(error, "cannot prepare to start %s", path);
        close_at(&program);
        return NULL;
    }
    struct rewriter_pool *pool = xmalloc(sizeof *pool);
    *pool = (struct rewriter_pool){
        .loader = loader,
        .base = base,
        .cache = template_cache_new(CACHE_BYTES),
        .program = program,
        .news = news,
        .news_event = event_new(base, news, EV_READ | EV_PERSIST, on_news, pool),
        .timer = evtimer_new(base, on_timer, pool),
    };
    if (!pool->news_event || !pool->timer)
        abort();
    for (size_t i = 0; i < MAX_PROCESSES; i++)
        pool->slots[i].pool = pool;

    catalog_loader_subscribe(loader, news);
    pool->rules = catalog_loader_current(loader, &pool->checks);
    /* A process dies with the thread that starts it, so the first is left to the loop's thread. */
    wake_within(pool, 0);
    if (event_add(pool->news_event, NULL) == 0)
        return pool;
    error_errno(error, "cannot watch an eventfd");
    rewriter_pool_free(pool);
    return NULL;
}

void rewriter_pool_free(struct rewriter_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < MAX_PROCESSES; i++) {
        if (pool->slots[i].queued)
            queued_free(pool->slots[i].queued);
        if (pool->slots[i].process)
            rewriter_process_free(pool->slots[i].process);
    }
    request_queue_free(&pool->queue);

    catalog_loader_unsubscribe(pool->loader, pool->news);
    event_free(pool->news_event);
    event_free(pool->timer);
    close(pool->news);
    close(pool->program);
    template_cache_free(pool->cache);
    rules_release(pool->rules);
    free(pool);
}

const struct rules *rewriter_pool_rules(const struct rewriter_pool *pool)
{
    return pool->rules;
}

struct template *rewriter_pool_cached(struct rewriter_pool *pool,
                                      const struct rewrite_request *request)
{
    return template_cache_get(pool->cache, request);
}

struct queued_request *rewriter_pool_submit(struct rewriter_pool *pool,
                                            const struct rewrite_request *request,
                                            const char *tenant, rewrite_done *done, void *context)
{
    struct queued_request *queued = request_queue_add(&pool->queue, request, tenant, done, context);
    queued->check = catalog_loader_request_check(pool->loader, CHECK_CODE);
    if (dispatch_requests(pool) || queued->link.chain)
        wake_within(pool, 0);
    return queued;
}

void rewriter_pool_check_ahead(struct rewriter_pool *pool, int64_t now_us)
{
    _Atomic int64_t *due_us = &pool->rules->code_check_due_us;
    if (now_us >= *due_us && atomic_exchange(due_us, INT64_MAX) != INT64_MAX)
        catalog_loader_request_check(pool->loader, CHECK_CODE);
}
