#include <semaphore.h>
#include <stdlib.h>

#include "common/clock.h"
#include "proxy/note.h"
#include "proxy/worker/internal.h"

enum {
    TICK_US = 50000,
    SWEEP_US = REVOCATIONS_POLL_MS * 1000 - TICK_US / 2,
    NETWORK_THREADS = 32,
    RELAY_THREADS = 8
};

void worker_refresh_credentials(struct worker *worker)
{
    struct error ignored; /* the keys stay as they were */
    (void)!keyring_refresh(worker->keyring, &ignored);
    worker->must_recheck = revocations_refresh(worker->revocations) || worker->must_recheck;
}

bool worker_flush_log(struct worker *worker)
{
    struct error error;
    bool flushed = !worker->audit || audit_flush(worker->audit, &error);
    if (!flushed && !worker->group.log_is_failing)
        note("refusing statements until the audit log can be written: %s", error.message);
    else if (flushed && worker->group.log_is_failing)
        note("the audit log can be written again");
    worker->group.log_is_failing = !flushed;
    return flushed;
}

struct site *worker_site_of(const struct worker *worker, const struct claims *claims)
{
    const struct setup *setup = worker->setup;
    const char *url = proxy_upstream_of(setup->options, claims->tenants[0]);
    for (size_t i = 1; i < claims->tenant_count; i++) {
        if (strcmp(proxy_upstream_of(setup->options, claims->tenants[i]), url) != 0)
            return NULL;
    }
    for (size_t i = 0; i < setup->upstream_count; i++) {
        if (strcmp(setup->upstreams[i].url, url) == 0)
            return worker->sites[i];
    }
    return NULL;
}

static void record_disconnect(const struct client *client, const struct refusal *reason)
{
    const struct claims *claims = client->claims;
    const struct audit_field fields[] = {
        AUDIT_TEXT("client", client->name),
        AUDIT_TEXT("token", claims->id[0] ? claims->id : NULL),
        AUDIT_TEXT("run", claims->run[0] ? claims->run : NULL),
        AUDIT_TEXT("rule", reason->rule),
        AUDIT_TEXT("reason", reason->message),
    };
    for (size_t i = 0; i < claims->tenant_count; i++)
        audit_event(client->worker->audit, claims->tenants[i], "disconnect", fields,
                    COUNT_OF(fields));
}

static void end_all(struct worker *worker)
{
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, SHUTDOWN_MESSAGE);
    CHAIN_EACH(client, &worker->admitted, struct client, link)
        client_end(client, &reason);
    CHAIN_EACH(client, &worker->leaving, struct client, link)
        client->deadline_us = 0;
}

static void sweep(struct worker *worker)
{
    struct refusal reason;
    int64_t now = worker->group.now_us;
    int64_t wall = clock_wall_us();
    worker_refresh_credentials(worker);
    CHAIN_EACH(client, &worker->admitted, struct client, link) {
        channel_trim(&client->channel, 0);
        if (!admit_check(client, wall, worker->must_recheck, &reason)) {
            record_disconnect(client, &reason);
            client_end(client, &reason);
        }
    }
    worker->must_recheck = false;
    CHAIN_EACH(loan, &worker->loans, struct loan, link)
        loan_check(loan);

    CHAIN_EACH(client, &worker->arriving, struct client, link) {
        if (now < client->deadline_us)
            continue;
        refusal_set(&reason, SQLSTATE_CANCELLED, "login-timeout",
                    "the login was not finished within login_timeout");
        admit_refuse(client, &reason);
    }
    CHAIN_EACH(client, &worker->leaving, struct client, link) {
        if (now >= client->deadline_us)
            client_free(client);
    }
    acceptors_resume(&worker->acceptors);
}

static void report(struct worker *worker)
{
    struct monitor_gauges gauges = {.healthy = !worker->drain_deadline_us &&
                                               !worker->group.log_is_failing,
                                    .clients = (int64_t)worker->admitted.count};
    bool drained = worker->drain_deadline_us && !worker->admitted.count && !worker->leaving.count;
    bool quiet = drained && !crew_is_busy(&worker->network) && !crew_is_busy(&worker->hashers) &&
                 !crew_is_busy(&worker->relays);
    for (size_t i = 0; i < worker->site_count; i++) {
        struct pool *pool = &worker->sites[i]->pool;
        size_t busy = pool->lent.count + pool->settling.count + pool->dying.count;
        if (pool->options.size && pool->failing && !busy && !pool->idle.count)
            gauges.healthy = false;
        gauges.clients_waiting += (int64_t)pool->waiting;
        gauges.servers_busy += (int64_t)busy;
        gauges.servers_idle += (int64_t)pool->idle.count;
        if (drained) {
            pool->options.size = 0;
            pool_tend(pool);
        }
        quiet = quiet && pool_is_empty(pool);
    }
    pthread_mutex_lock(&worker->report_lock);
    worker->gauges = gauges;
    worker->stage = quiet ? WORKER_QUIET : drained ? WORKER_DRAINED : WORKER_SERVING;
    pthread_mutex_unlock(&worker->report_lock);
}

static void on_tick(evutil_socket_t none, short what, void *context)
{
    (void)none;
    (void)what;
    struct worker *worker = context;
    int64_t now = worker->group.now_us = clock_steady_us();
    if (!worker->setup)
        return;
    if (worker->drain_deadline_us && now >= worker->drain_deadline_us)
        end_all(worker);
    for (size_t i = 0; i < worker->site_count; i++) {
        struct pool *pool = &worker->sites[i]->pool;
        CHAIN_EACH(server, &pool->lent, struct server, link) {
            struct client *client = ITEM_OF(&server->borrower->link, struct client, borrower.link);
            session_check_time(client->session);
            client_wake(client);
        }
        pool_tend(pool);
    }
    if (now - worker->swept_us >= SWEEP_US) {
        worker->swept_us = now;
        sweep(worker);
    }
    report(worker);
}

/*
 * Events only read, and wake clients. Then all that can be done is done, the log is written once,
 * and only then does anything go out: one write for each socket.
 */
static void turn(struct worker *worker)
{
    event_base_loop(worker->base, worker->awake.count ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);
    worker->group.now_us = clock_steady_us();
    for (struct link *link; (link = chain_shift(&worker->awake));)
        client_advance(ITEM_OF(link, struct client, awake));
    bool logged = worker_flush_log(worker);
    bool had_output = worker->unflushed.count;
    for (struct link *link; (link = chain_shift(&worker->unflushed));)
        client_flush(ITEM_OF(link, struct client, unflushed), logged);
    /* A client that has just gone may have left records. */
    if (had_output && logged)
        (void)!worker_flush_log(worker);
    if (worker->drain_deadline_us)
        report(worker);
}

static void free_worker(struct worker *worker)
{
    mailbox_close(&worker->mailbox);
    for (size_t i = 0; i < worker->site_count; i++) {
        pool_free(&worker->sites[i]->pool);
        planner_free(worker->sites[i]->planner);
        free(worker->sites[i]);
    }
    free((void *)worker->sites);
    admit_free_secrets(worker);
    map_free(&worker->by_cancel_key, NULL);
    session_group_free(&worker->group);
    audit_close(worker->audit);
    if (worker->keyring)
        keyring_close(worker->keyring);
    if (worker->revocations)
        revocations_close(worker->revocations);
    if (worker->tick)
        event_free(worker->tick);
    if (worker->base)
        event_base_free(worker->base);
    free(worker);
}

static void *run(void *context)
{
    struct worker *worker = context;
    while (!worker->stopping)
        turn(worker);
    return NULL;
}

static bool open_worker(struct worker *worker, struct error *error)
{
    const char *state_dir = worker->fleet->state_dir;
    worker->base = event_base_new();
    if (worker->base)
        worker->tick = event_new(worker->base, -1, EV_PERSIST, on_tick, worker);
    if (!worker->tick || event_add(worker->tick, &(struct timeval){.tv_usec = TICK_US}) != 0)
        return error_errno(error, "cannot make an event loop");
    if (!mailbox_open(&worker->mailbox, worker->base, error))
        return false;
    worker->keyring = keyring_open(state_dir, error);
    worker->revocations = worker->keyring ? revocations_open(state_dir, error) : NULL;
    if (!worker->revocations)
        return false;
    int failure = pthread_create(&worker->thread, NULL, run, worker);
    return !failure || error_set(error, "cannot start a worker: %s", strerror(failure));
}

struct worker *worker_launch(struct fleet *fleet, size_t index, struct error *error)
{
    struct worker *worker = xmalloc(sizeof *worker);
    *worker = (struct worker){
        .fleet = fleet,
        .index = index,
        .mailbox = {.lock = PTHREAD_MUTEX_INITIALIZER, .bell = -1},
        .network = {.mailbox = &worker->mailbox, .most_threads = NETWORK_THREADS},
        .hashers = {.mailbox = &worker->mailbox, .most_threads = 1},
        .relays = {.mailbox = &worker->mailbox, .most_threads = RELAY_THREADS},
        .group = {.host = &client_session_host, .now_us = clock_steady_us()},
        .report_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    if (open_worker(worker, error))
        return worker;
    free_worker(worker);
    return NULL;
}

/* Something for a worker to do on its own thread, while the supervisor waits. */
struct order {
    struct errand errand;
    struct worker *worker;
    void (*carry_out)(struct worker *worker, struct order *order);
    sem_t carried_out;

    const struct setup *setup;
    const struct listeners *listeners;
    int handoffs;
    int64_t deadline_us;
    struct error *error;
    bool failed;
};

static void on_order(struct errand *errand)
{
    struct order *order = (struct order *)errand;
    order->carry_out(order->worker, order);
    sem_post(&order->carried_out);
}

static bool give(struct worker *worker, struct order *order)
{
    order->errand.done = on_order;
    order->worker = worker;
    sem_init(&order->carried_out, 0, 0);
    mailbox_post(&worker->mailbox, &order->errand);
    while (sem_wait(&order->carried_out) != 0)
        continue;
    sem_destroy(&order->carried_out);
    return !order->failed;
}

static void prepare(struct worker *worker, struct order *order)
{
    const struct setup *setup = order->setup;
    if (!worker->audit)
        worker->audit = audit_open(worker->fleet->state_dir, setup->audit, "proxy", order->error);
    order->failed = !worker->audit;
    worker->sites = xrealloc((void *)worker->sites, setup->upstream_count * sizeof *worker->sites);
    while (!order->failed && worker->site_count < setup->upstream_count) {
        const struct upstream *upstream = &setup->upstreams[worker->site_count];
        struct planner *planner = planner_new(upstream->rules, worker->base, order->error);
        order->failed = !planner;
        if (!planner)
            break;
        struct site *site = xmalloc(sizeof *site);
        *site = (struct site){.planner = planner,
                              .pool = {.upstream = upstream->url,
                                       .base = worker->base,
                                       .crew = &worker->network,
                                       .events = &client_pool_events,
                                       .now_us = &worker->group.now_us}};
        worker->sites[worker->site_count++] = site;
    }
}

bool worker_prepare(struct worker *worker, const struct setup *setup, struct error *error)
{
    return give(worker, &(struct order){.carry_out = prepare, .setup = setup, .error = error});
}

/* This worker's part of a number, but at least 1. */
static int64_t part_of(const struct worker *worker, int64_t whole)
{
    int64_t workers = (int64_t)worker->fleet->worker_count;
    int64_t part = whole / workers + ((int64_t)worker->index < whole % workers);
    return part ? part : 1;
}

static void apply(struct worker *worker, struct order *order)
{
    const struct setup *setup = worker->setup = order->setup;
    const struct proxy_options *options = setup->options;
    audit_configure(worker->audit, setup->audit);
    worker->group.log_parameters = setup->audit->log_parameters;
    worker->group.pool = options->pool;
    for (size_t i = 0; i < worker->site_count; i++) {
        struct pool *pool = &worker->sites[i]->pool;
        pool->options = options->pool;
        pool->options.size = setup->upstreams[i].in_use ? part_of(worker, options->pool.size) : 0;
        pool->options.per_tenant = part_of(worker, options->pool.per_tenant);
        pool_tend(pool);
    }

    struct refusal moved;
    refusal_set(&moved, SQLSTATE_SHUTDOWN, NO_RULE,
                "terminating connection because the tenant's upstream server has changed");
    CHAIN_EACH(client, &worker->admitted, struct client, link) {
        const struct claims *claims = client->claims;
        struct limits limits = proxy_limits_of(options, claims->tenants, claims->tenant_count);
        session_set_limits(client->session, &limits);
        if (worker_site_of(worker, claims) != client->site)
            client_end(client, &moved);
    }
    report(worker);
}

void worker_apply(struct worker *worker, const struct setup *setup)
{
    give(worker, &(struct order){.carry_out = apply, .setup = setup});
}

static void start_accepting(struct worker *worker, struct order *order)
{
    for (size_t i = 0; i < order->listeners->count; i++)
        acceptor_add(worker, order->listeners->sockets[i], ACCEPTS_CLIENTS, NULL);
    if (order->handoffs >= 0)
        acceptor_add(worker, order->handoffs, ACCEPTS_HANDOFFS, NULL);
}

void worker_listen(struct worker *worker, const struct listeners *listeners, int handoffs)
{
    give(worker, &(struct order){
                     .carry_out = start_accepting, .listeners = listeners, .handoffs = handoffs});
}

static void drain(struct worker *worker, struct order *order)
{
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, SHUTDOWN_MESSAGE);
    worker->drain_deadline_us = order->deadline_us;
    acceptors_free(&worker->acceptors);
    CHAIN_EACH(loan, &worker->loans, struct loan, link)
        acceptors_free(&loan->acceptors);
    CHAIN_EACH(client, &worker->arriving, struct client, link)
        client_end(client, &reason);
    CHAIN_EACH(client, &worker->admitted, struct client, link)
        client_wake(client);
}

void worker_drain(struct worker *worker, int64_t deadline_us)
{
    give(worker, &(struct order){.carry_out = drain, .deadline_us = deadline_us});
}

void worker_add_gauges(struct worker *worker, struct monitor_gauges *gauges)
{
    pthread_mutex_lock(&worker->report_lock);
    gauges->healthy = gauges->healthy && worker->gauges.healthy;
    gauges->clients += worker->gauges.clients;
    gauges->clients_waiting += worker->gauges.clients_waiting;
    gauges->servers_busy += worker->gauges.servers_busy;
    gauges->servers_idle += worker->gauges.servers_idle;
    pthread_mutex_unlock(&worker->report_lock);
}

enum worker_stage worker_stage(struct worker *worker)
{
    pthread_mutex_lock(&worker->report_lock);
    enum worker_stage stage = worker->stage;
    pthread_mutex_unlock(&worker->report_lock);
    return stage;
}

static void stop(struct worker *worker, struct order *order)
{
    (void)order;
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, "rowfence is shutting down");
    CHAIN_EACH(loan, &worker->loans, struct loan, link)
        loan_withdraw(loan, &reason);
    worker->stopping = true;
}

void worker_join(struct worker *worker)
{
    give(worker, &(struct order){.carry_out = stop});
    pthread_join(worker->thread, NULL);
    free_worker(worker);
}
