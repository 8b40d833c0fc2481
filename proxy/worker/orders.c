#include "proxy/worker/orders.h"

#include <stdlib.h>
#include <unistd.h>

#include "proxy/worker/accept.h"
#include "proxy/worker/admit.h"
#include "proxy/worker/sandbox_listeners.h"

enum {
    /* The pool of the `serve` that has taken over needs the room on the server. */
    RETIRED_IDLE_TIMEOUT_MS = 1000
};

static void stand_still(struct task *task)
{
    struct worker *worker = ITEM_OF(&task->link, struct worker, pause.link);
    pthread_barrier_wait(&worker->meeting);
    pthread_barrier_wait(&worker->meeting);
}

/* Until resume_worker(), its thread waits between two events, and its state is the caller's. */
static void pause_worker(struct worker *worker)
{
    worker->pause.done = stand_still;
    mailbox_post(&worker->mailbox, &worker->pause);
    pthread_barrier_wait(&worker->meeting);
}

static void resume_worker(struct worker *worker)
{
    pthread_barrier_wait(&worker->meeting);
}

bool worker_prepare(struct worker *worker, const struct audit_options *audit,
                    const struct upstream *upstreams, size_t count, struct error *error)
{
    pause_worker(worker);
    if (!worker->audit)
        worker->audit = audit_open(worker->fleet->state_dir, audit, "proxy", error);
    worker->sites = xrealloc((void *)worker->sites, count * sizeof *worker->sites);
    while (worker->audit && worker->site_count < count) {
        const struct upstream *upstream = &upstreams[worker->site_count];
        struct rewriter_pool *rewriters = rewriter_pool_new(upstream->loader, worker->base, error);
        if (!rewriters)
            break;
        struct site *site = xmalloc(sizeof *site);
        *site = (struct site){.loader = upstream->loader,
                              .rewriters = rewriters,
                              .pool = {.upstream = upstream->url,
                                       .base = worker->base,
                                       .threads = &worker->network,
                                       .cancels.threads = &worker->cancels,
                                       .events = &client_pool_events,
                                       .now_us = &worker->group.now_us}};
        worker->sites[worker->site_count++] = site;
    }
    bool ready = worker->audit && worker->site_count >= count;
    resume_worker(worker);
    return ready;
}

/* This worker's part of a number, but at least 1. */
static int64_t part_of(const struct worker *worker, int64_t whole)
{
    int64_t workers = (int64_t)worker->fleet->worker_count;
    int64_t part = whole / workers + ((int64_t)worker->index < whole % workers);
    return part ? part : 1;
}

void worker_apply(struct worker *worker, struct setup setup)
{
    pause_worker(worker);
    worker->setup = setup;
    const struct proxy_options *options = setup.options;
    audit_configure(worker->audit, setup.audit);
    worker->group.log_parameters = setup.audit->log_parameters;
    worker->group.pool = options->pool;
    for (size_t i = 0; i < worker->site_count; i++) {
        struct pool *pool = &worker->sites[i]->pool;
        pool->options = options->pool;
        pool->options.size =
            proxy_uses_upstream(options, pool->upstream) ? part_of(worker, options->pool.size) : 0;
        pool->options.per_tenant = part_of(worker, options->pool.per_tenant);
        if (worker->is_retired)
            pool->options.idle_timeout_ms = RETIRED_IDLE_TIMEOUT_MS;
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
    resume_worker(worker);
}

/* A connection on its way to the worker whose turn it is. */
struct arrival {
    struct task task;
    struct worker *worker;
    bool is_runner;
    struct peer peer;
};

static void welcome(struct task *task)
{
    AUTO_FREE struct arrival *arrival = (struct arrival *)task;
    if (arrival->worker->drain_deadline_us)
        close(arrival->peer.socket);
    else if (arrival->is_runner)
        sandbox_listeners_open(arrival->worker, arrival->peer.socket);
    else
        admit_open(arrival->worker, &arrival->peer, NULL, NULL);
}

static void deal(struct worker *dealer, const struct peer *peer, bool is_runner)
{
    const struct fleet *fleet = dealer->fleet;
    struct worker *worker = fleet->workers[dealer->next_worker++ % fleet->worker_count];
    struct arrival *arrival = xmalloc(sizeof *arrival);
    *arrival = (struct arrival){{.done = welcome}, worker, is_runner, *peer};
    if (worker == dealer)
        welcome(&arrival->task);
    else
        mailbox_post(&worker->mailbox, &arrival->task);
}

static void on_client(void *dealer, const struct peer *peer)
{
    deal(dealer, peer, false);
}

static void on_runner(void *dealer, const struct peer *peer)
{
    deal(dealer, peer, true);
}

void worker_listen(struct worker *worker, const struct listeners *listeners, int handoffs)
{
    pause_worker(worker);
    for (size_t i = 0; i < listeners->count; i++)
        acceptor_add(&worker->acceptors, worker->base, listeners->sockets[i], on_client, worker);
    if (handoffs >= 0)
        acceptor_add(&worker->acceptors, worker->base, handoffs, on_runner, worker);
    resume_worker(worker);
}

void worker_retire(struct worker *worker)
{
    pause_worker(worker);
    worker->is_retired = true;
    acceptors_free(&worker->acceptors);
    resume_worker(worker);
}

void worker_drain(struct worker *worker, int64_t deadline_us)
{
    pause_worker(worker);
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, SHUTDOWN_MESSAGE);
    worker->drain_deadline_us = deadline_us;
    acceptors_free(&worker->acceptors);
    CHAIN_EACH(sandbox, &worker->sandboxes, struct sandbox_listeners, link)
        acceptors_free(&sandbox->acceptors);
    CHAIN_EACH(client, &worker->arriving, struct client, link)
        client_end(client, &reason);
    CHAIN_EACH(client, &worker->admitted, struct client, link)
        client_wake(client);
    resume_worker(worker);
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

void worker_join(struct worker *worker)
{
    pause_worker(worker);
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, "rowfence is shutting down");
    CHAIN_EACH(sandbox, &worker->sandboxes, struct sandbox_listeners, link)
        sandbox_listeners_withdraw(sandbox, &reason);
    worker->stopping = true;
    resume_worker(worker);
    pthread_join(worker->thread, NULL);
    worker_free(worker);
}
