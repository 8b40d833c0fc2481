/* What the supervising thread asks of a worker. */
#include <semaphore.h>

#include "proxy/worker/internal.h"

/* Something for a worker to do on its own thread, while the supervisor waits. */
struct order {
    struct task task;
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

static void on_order(struct task *task)
{
    struct order *order = (struct order *)task;
    order->carry_out(order->worker, order);
    sem_post(&order->carried_out);
}

static bool give(struct worker *worker, struct order *order)
{
    order->task.done = on_order;
    order->worker = worker;
    sem_init(&order->carried_out, 0, 0);
    mailbox_post(&worker->mailbox, &order->task);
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
        struct rewriter_pool *rewriters =
            rewriter_pool_new(upstream->rules, worker->base, order->error);
        order->failed = !rewriters;
        if (!rewriters)
            break;
        struct site *site = xmalloc(sizeof *site);
        *site = (struct site){.rewriters = rewriters,
                              .pool = {.upstream = upstream->url,
                                       .base = worker->base,
                                       .threads = &worker->network,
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
    worker_report(worker);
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
    CHAIN_EACH(sandbox, &worker->sandboxes, struct sandbox_listeners, link)
        acceptors_free(&sandbox->acceptors);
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
    gauges->schema_is_stale = gauges->schema_is_stale || worker->gauges.schema_is_stale;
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
    CHAIN_EACH(sandbox, &worker->sandboxes, struct sandbox_listeners, link)
        sandbox_listeners_withdraw(sandbox, &reason);
    worker->stopping = true;
}

void worker_join(struct worker *worker)
{
    give(worker, &(struct order){.carry_out = stop});
    pthread_join(worker->thread, NULL);
    worker_free(worker);
}
