#include "proxy/worker/loop.h"

#include <stdlib.h>

#include "common/clock.h"
#include "proxy/worker/accept.h"
#include "proxy/worker/admit.h"
#include "proxy/worker/reclaim.h"
#include "proxy/worker/sandbox_listeners.h"
#include "verify/verify.h"

enum {
    TICK_US = 50000,
    SWEEP_US = REVOCATIONS_POLL_MS * 1000 - TICK_US / 2,
    SCHEMA_GRACE_US = 1000000, /* so that an ordinary migration is no ill health */
    NETWORK_THREADS = 32,
    CANCEL_THREADS = 128, /* libpq keeps one for as long as a server leaves it unanswered */
    RELAY_THREADS = 8
};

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
        /* A login need not go on waiting for a pool that has filled up since. */
        if (client->awaits_log_budget || stream_unread(&client->channel.stream).left ||
            pool_is_exhausted(&client->site->pool, &client->borrower))
            client_wake(client);
        if (!admit_check(client, wall, worker->must_recheck, &reason))
            client_end(client, &reason);
    }
    worker->must_recheck = false;
    CHAIN_EACH(sandbox, &worker->sandboxes, struct sandbox_listeners, link)
        sandbox_listeners_check(sandbox);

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

void worker_report(struct worker *worker)
{
    struct monitor_gauges gauges = {.healthy =
                                        !worker->drain_deadline_us && !worker->group.log_is_failing,
                                    .clients = (int64_t)worker->admitted.count};
    bool drained = worker->drain_deadline_us && !worker->admitted.count && !worker->leaving.count;
    bool quiet = drained && !thread_pool_is_busy(&worker->network) &&
                 !thread_pool_is_busy(&worker->cancels) && !thread_pool_is_busy(&worker->hashers) &&
                 !thread_pool_is_busy(&worker->relays);
    for (size_t i = 0; i < worker->site_count; i++) {
        struct pool *pool = &worker->sites[i]->pool;
        size_t busy = pool->lent.count + pool->settling.count + pool->dying.count;
        if (pool->options.size && pool->failing && !busy && !pool->idle.count)
            gauges.healthy = false;
        int64_t current_until_us =
            rewriter_pool_rules(worker->sites[i]->rewriters)->current_until_us;
        if (pool->options.size && worker->group.now_us > current_until_us + SCHEMA_GRACE_US)
            gauges.schema_is_stale = true;
        gauges.clients_waiting += (int64_t)pool->waiting;
        gauges.servers_busy += (int64_t)busy;
        gauges.servers_idle += (int64_t)pool->idle.count;
        if (drained) {
            pool->options.size = 0;
            pool_tend(pool);
        }
        quiet = quiet && pool_is_empty(pool);
    }
    bool vacant = worker->is_retired && !worker->arriving.count && !worker->admitted.count &&
                  !worker->leaving.count && !worker->sandboxes.count;
    pthread_mutex_lock(&worker->report_lock);
    worker->gauges = gauges;
    worker->stage = quiet     ? WORKER_QUIET
                    : drained ? WORKER_DRAINED
                    : vacant  ? WORKER_VACANT
                              : WORKER_SERVING;
    pthread_mutex_unlock(&worker->report_lock);
}

static void on_tick(evutil_socket_t none, short what, void *context)
{
    (void)none;
    (void)what;
    struct worker *worker = context;
    int64_t now = worker->group.now_us = clock_steady_us();
    if (!worker->setup.options)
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
        reclaim_connection(worker, pool);
        pool_tend(pool);
    }
    admit_wake_waiting(worker);
    if (now - worker->swept_us >= SWEEP_US) {
        worker->swept_us = now;
        sweep(worker);
    }
    worker_report(worker);
}

/*
 * Events only read, and wake clients. Then all that can be done is done, the log is written once,
 * and only then does anything go out: one write for each socket.
 */
static void turn(struct worker *worker)
{
    event_base_loop(worker->base,
                    worker->awake.count ? EVLOOP_ONCE | EVLOOP_NONBLOCK : EVLOOP_ONCE);
    worker->group.now_us = clock_steady_us();
    for (struct link *link; (link = chain_shift(&worker->awake));) {
        struct client *client = ITEM_OF(link, struct client, awake);
        if (client->login)
            admit_advance(client);
        client_advance(client);
    }
    bool logged = worker_flush_log(worker);
    bool had_output = worker->unflushed.count;
    for (struct link *link; (link = chain_shift(&worker->unflushed));)
        client_flush(ITEM_OF(link, struct client, unflushed), logged);
    /* A client that has just gone may have left records. */
    if (had_output && logged)
        (void)!worker_flush_log(worker);
    if (worker->drain_deadline_us)
        worker_report(worker);
}

void worker_free(struct worker *worker)
{
    mailbox_close(&worker->mailbox);
    for (size_t i = 0; i < worker->site_count; i++) {
        pool_free(&worker->sites[i]->pool);
        rewriter_pool_free(worker->sites[i]->rewriters);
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
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, VERIFY_STACK_BYTES);
    int failure = pthread_create(&worker->thread, &attributes, run, worker);
    pthread_attr_destroy(&attributes);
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
        .cancels = {.mailbox = &worker->mailbox, .most_threads = CANCEL_THREADS},
        .hashers = {.mailbox = &worker->mailbox, .most_threads = 1},
        .relays = {.mailbox = &worker->mailbox, .most_threads = RELAY_THREADS},
        .group = {.host = &client_session_host, .now_us = clock_steady_us()},
        .report_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    pthread_barrier_init(&worker->meeting, NULL, 2);
    if (open_worker(worker, error))
        return worker;
    worker_free(worker);
    return NULL;
}
