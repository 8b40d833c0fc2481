#include "proxy/pool/pool.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "proxy/base/note.h"
#include "proxy/wire/report.h"

enum {
    MOST_CONNECTING = 4,
    HELD_FOR_EACH_FREE = 3,
    RETRY_US = 1000000,
    KEPT_FOR_OWNER_US = 10000000,
    DYING_PATIENCE_US = 30000000,
    LARGE_BUFFER_BYTES = 64 * 1024
};

/* One tenant's use of the pool. */
struct share {
    struct link turn;
    struct chain waiting;
    size_t held;
    size_t members;
    char tenant[];
};

static size_t live_count(const struct pool *pool)
{
    return pool->idle.count + pool->lent.count + pool->settling.count;
}

static size_t total_count(const struct pool *pool)
{
    return live_count(pool) + pool->dying.count + pool->connecting;
}

bool pool_is_empty(const struct pool *pool)
{
    return !total_count(pool) && !pool->asks_after_host;
}

void pool_free(struct pool *pool)
{
    map_free(&pool->shares, free);
    buf_free(&pool->parameters);
}

/*
 * Whether a tenant may have `more`, when others have just been promised some. A fixed share is not
 * enough, since two tenants' shares can make up the pool. So it has to leave one free for every
 * three that it holds, or less if `per_tenant` asks that of a tenant who is alone.
 */
static bool may_take(const struct pool *pool, const struct share *share, size_t more,
                     size_t promised)
{
    int64_t most = pool->options.per_tenant;
    int64_t held = (int64_t)(share->held + more);
    int64_t left = pool->options.size - (int64_t)(pool->held + promised + more);
    return held == 1 || (held <= most && (held <= HELD_FOR_EACH_FREE * left ||
                                          held * (pool->options.size - most) <= most * left));
}

static bool may_have_more(const struct pool *pool, const struct share *share)
{
    return may_take(pool, share, 1, 0);
}

int64_t pool_starved_since(const struct pool *pool)
{
    int64_t since_us = INT64_MAX;
    /* What is settling or dying is about to come free. */
    if (pool->idle.count || pool->settling.count || pool->lent.count < pool->held ||
        (pool->connecting && !pool->failing))
        return since_us;
    CHAIN_EACH(share, &pool->turns, struct share, turn) {
        const struct borrower *first = ITEM_OF(share->waiting.first, struct borrower, link);
        if (!share->held && first->since_us < since_us)
            since_us = first->since_us;
    }
    return since_us > pool->relieved_us ? since_us : pool->relieved_us;
}

bool pool_is_exhausted(const struct pool *pool, const struct borrower *borrower)
{
    return borrower->link.chain && !pool->failing && pool->parameters.length &&
           (!pool->connecting || !may_have_more(pool, borrower->share));
}

static void update_share(struct pool *pool, struct share *share)
{
    if (!share->waiting.count || share->held >= (size_t)pool->options.per_tenant)
        chain_remove(&share->turn);
    else if (!share->turn.chain)
        chain_append(&pool->turns, &share->turn);
    if (!share->members && !share->held)
        free(map_remove_text(&pool->shares, share->tenant));
}

void pool_join(struct pool *pool, struct borrower *borrower, const char *tenant)
{
    struct share *share = map_get_text(&pool->shares, tenant);
    if (!share) {
        size_t size = strlen(tenant) + 1;
        share = xcalloc(1, sizeof *share + size);
        memcpy(share->tenant, tenant, size);
        map_put_text(&pool->shares, tenant, share);
    }
    share->members++;
    borrower->share = share;
}

void pool_withdraw(struct pool *pool, struct borrower *borrower)
{
    if (!borrower->link.chain)
        return;
    chain_remove(&borrower->link);
    pool->waiting--;
    update_share(pool, borrower->share);
}

static void move(struct server *server, struct chain *chain)
{
    chain_remove(&server->link);
    chain_append(chain, &server->link);
    server->since_us = *server->pool->now_us;
}

static void part_from_last_borrower(struct server *server)
{
    if (server->last_borrower)
        server->last_borrower->last_server = NULL;
    server->last_borrower = NULL;
}

/*
 * An idle connection for the borrower, or NULL. A client that gets its last one again finds it
 * ready, with its statements prepared.
 */
static struct server *offer(const struct pool *pool, const struct borrower *borrower)
{
    struct server *server = borrower->last_server;
    if (server && server->link.chain == &pool->idle)
        return server;
    /* Clients that come and vanish would use up other tenants' connections, which then wait. */
    int64_t since_us = *pool->now_us - KEPT_FOR_OWNER_US;
    bool spares_others = pool->hung_up_us > since_us && !pool->failing &&
                         live_count(pool) + pool->dying.count < (size_t)pool->options.size;
    CHAIN_EACH(idle, &pool->idle, struct server, link) {
        const struct borrower *last = idle->last_borrower;
        if (!spares_others || idle->since_us <= since_us || !last || last->share == borrower->share)
            return idle;
    }
    return NULL;
}

static void lend(struct pool *pool, struct borrower *borrower, struct server *server)
{
    if (borrower->last_server)
        part_from_last_borrower(borrower->last_server);
    part_from_last_borrower(server);
    assert(!server->borrower && !server->backend.cancels_in_flight);
    move(server, &pool->lent);
    server->borrower = borrower;
    server->share = borrower->share;
    server->share->held++;
    pool->held++;
    borrower->server = server;
}

static void settle_account(struct server *server)
{
    struct share *share = server->share;
    server->share = NULL;
    if (share) {
        share->held--;
        server->pool->held--;
        update_share(server->pool, share);
    }
}

static void close_server(struct server *server)
{
    part_from_last_borrower(server);
    settle_account(server);
    chain_remove(&server->link);
    server_free(server);
}

static void connect_one(struct pool *pool);

static size_t demand(const struct pool *pool)
{
    size_t wanted = 0;
    CHAIN_EACH(share, &pool->turns, struct share, turn) {
        size_t more = 0;
        while (more < share->waiting.count && more < MOST_CONNECTING &&
               may_take(pool, share, more + 1, wanted))
            more++;
        wanted += more;
        if (wanted >= MOST_CONNECTING)
            return MOST_CONNECTING;
    }
    return wanted;
}

/* Those that it passes over hold connections, so they are few. */
static struct share *next_turn(const struct pool *pool)
{
    CHAIN_EACH(share, &pool->turns, struct share, turn) {
        if (may_have_more(pool, share))
            return share;
    }
    return NULL;
}

static void dispatch(struct pool *pool)
{
    for (struct share *share; pool->idle.count && (share = next_turn(pool));) {
        struct borrower *borrower = ITEM_OF(share->waiting.first, struct borrower, link);
        struct server *server = offer(pool, borrower);
        if (!server)
            break;
        chain_remove(&share->turn);
        if (!share->held)
            pool->relieved_us = *pool->now_us;
        lend(pool, borrower, server);
        pool_withdraw(pool, borrower);
        pool->events->granted(borrower);
    }
    /* A server that refuses more connections is asked again only now and then. */
    if (pool->failing && live_count(pool) && *pool->now_us < pool->retry_us)
        return;
    while (total_count(pool) < (size_t)pool->options.size && pool->connecting < demand(pool))
        connect_one(pool);
}

/* Decides what becomes of a connection that no one has borrowed. */
static void review(struct server *server)
{
    struct pool *pool = server->pool;
    struct channel *channel = &server->channel;
    size_t unread = stream_unread(&channel->stream).left;
    bool dying = server->link.chain == &pool->dying;
    /* An idle server speaks only to say that it is going. */
    server->backend.spoiled = server->backend.spoiled || unread;
    stream_take(&channel->stream, unread);
    channel_flush(channel);
    if (server->backend.cancels_in_flight)
        return;

    bool surplus = total_count(pool) > (size_t)pool->options.size;
    if (channel->closed || (!dying && (server->backend.spoiled || surplus))) {
        close_server(server);
    } else if (server->link.chain == &pool->settling) {
        settle_account(server);
        move(server, &pool->idle);
    }
    dispatch(pool);
}

static void wake(struct server *server)
{
    if (server->borrower)
        server->pool->events->woken(server->borrower);
    else
        review(server);
}

static void on_channel(void *server)
{
    wake(server);
}

static void refuse_waiting(struct pool *pool, int64_t since_before_us,
                           const struct refusal *refusal)
{
    for (struct map_walk walk = {0}; pool->waiting && map_next(&pool->shares, &walk);) {
        const struct share *share = walk.value;
        CHAIN_EACH(borrower, &share->waiting, struct borrower, link) {
            if (borrower->since_us >= since_before_us)
                break;
            pool_withdraw(pool, borrower);
            pool->events->refused(borrower, refusal);
        }
    }
}

static void report_failure(struct pool *pool, const char *message)
{
    if (!pool->failing)
        note("cannot connect to the upstream server: %s", message);
    pool->failing = true;
    pool->retry_us = *pool->now_us + RETRY_US;
    if (live_count(pool) || pool->connecting)
        return;
    struct refusal refusal;
    refusal_of_unreachable(&refusal, message);
    refuse_waiting(pool, INT64_MAX, &refusal);
}

static void on_connected(struct task *task)
{
    struct server *server = (struct server *)task;
    struct pool *pool = server->pool;
    pool->connecting--;
    if (!server->connection) {
        report_failure(pool, server->failure.message);
        server_free(server);
        return;
    }
    if (pool->failing)
        note("the upstream server accepts connections again");
    pool->failing = false;
    server_adopt(server, pool->base, on_channel);
    buf_truncate(&pool->parameters, 0);
    buf_add(&pool->parameters, server->backend.parameters.data, server->backend.parameters.length);
    move(server, &pool->settling);
    review(server);
}

static void connect_one(struct pool *pool)
{
    struct server *server = xcalloc(1, sizeof *server);
    server->connecting = (struct task){.work = server_connect, .done = on_connected};
    server->upstream = pool->upstream;
    server->pool = pool;
    pool->connecting++;
    thread_pool_send(pool->threads, &server->connecting);
}

bool pool_acquire(struct pool *pool, struct borrower *borrower)
{
    struct server *server = offer(pool, borrower);
    if (server && may_have_more(pool, borrower->share)) {
        lend(pool, borrower, server);
        update_share(pool, borrower->share);
        return true;
    }
    borrower->since_us = *pool->now_us;
    chain_append(&borrower->share->waiting, &borrower->link);
    pool->waiting++;
    update_share(pool, borrower->share);
    dispatch(pool);
    return false;
}

void pool_release(struct pool *pool, struct borrower *borrower)
{
    struct server *server = borrower->server;
    assert(server->borrower == borrower);
    borrower->server = NULL;
    borrower->last_server = server;
    server->borrower = NULL;
    server->last_borrower = borrower;
    move(server, &pool->settling);
    review(server);
}

void pool_cancel(struct pool *pool, struct server *server)
{
    server->cancelled_us = *pool->now_us;
    pool->cancels.done = wake;
    cancels_send(&pool->cancels, server, *pool->now_us);
}

void pool_leave(struct pool *pool, struct borrower *borrower, bool running)
{
    struct server *server = borrower->server;
    struct server *last = borrower->last_server;
    pool_withdraw(pool, borrower);
    if (last) {
        part_from_last_borrower(last);
        if (last->link.chain == &pool->idle) {
            chain_remove(&last->link);
            chain_prepend(&pool->idle, &last->link);
        }
    }
    borrower->share->members--;
    update_share(pool, borrower->share);
    *borrower = (struct borrower){0};
    if (!server)
        return;

    /* It counts against the tenant until the server has let go, so leaving escapes no limit. */
    server->borrower = NULL;
    pool->hung_up_us = *pool->now_us;
    move(server, &pool->dying);
    server_hang_up(server);
    if (running && !server->backend.cancels_in_flight)
        pool_cancel(pool, server);
    else
        server->cancelled_us = *pool->now_us;
    review(server);
}

/* The question to a host that has been silent. The answer shows in its `hung_us`. */
struct inquiry {
    struct task task;
    struct pool *pool;
    struct host *host;
    char *address;
};

static void inquire(struct task *task)
{
    const struct inquiry *inquiry = (struct inquiry *)task;
    host_is_hung(inquiry->host, inquiry->address, inquiry->pool->upstream);
}

static void on_inquired(struct task *task)
{
    AUTO_FREE struct inquiry *inquiry = (struct inquiry *)task;
    inquiry->pool->asks_after_host = false;
    free(inquiry->address);
}

/* The loader hears from its host each second, so this is for the other hosts of a list. */
static void ask_after_host(struct pool *pool, const struct server *server)
{
    if (pool->asks_after_host || *pool->now_us - server->host->heard_us < HOST_SILENCE_US)
        return;
    struct inquiry *inquiry = xmalloc(sizeof *inquiry);
    *inquiry = (struct inquiry){{.work = inquire, .done = on_inquired},
                                pool,
                                server->host,
                                xstrdup(PQhostaddr(server->connection))};
    pool->asks_after_host = true;
    thread_pool_send(pool->threads, &inquiry->task);
}

/* Whoever has a lost connection then finds it closed, as after any other failure. */
static void cut_lost(struct pool *pool, const struct chain *servers)
{
    CHAIN_EACH(server, servers, struct server, link) {
        bool is_hung = server->host->hung_us > server->connected_us;
        bool is_slow = servers == &pool->lent && *pool->now_us - server->since_us > RETRY_US;
        if (is_hung || (is_slow && server_is_cut_off(server))) {
            pool->failing = pool->failing || (is_hung && !server->channel.closed);
            server->channel.closed = true;
            event_active(&server->channel.writable, EV_WRITE, 0);
        } else if (is_slow) {
            ask_after_host(pool, server);
        }
    }
}

static void tend_servers(struct pool *pool)
{
    int64_t now = *pool->now_us;
    cancels_give_up_overdue(&pool->cancels, now);
    cut_lost(pool, &pool->lent);
    cut_lost(pool, &pool->idle);
    cut_lost(pool, &pool->dying);
    CHAIN_EACH(server, &pool->dying, struct server, link) {
        if (server->backend.cancels_in_flight)
            continue;
        if (server->cancel_hung || now - server->since_us > DYING_PATIENCE_US)
            close_server(server);
        else if (now - server->cancelled_us > RETRY_US / 4)
            pool_cancel(pool, server);
    }
    int64_t idle_us = pool->options.idle_timeout_ms * 1000;
    CHAIN_EACH(server, &pool->idle, struct server, link) {
        bool unused = idle_us && now - server->since_us > idle_us && live_count(pool) > 1;
        /* An advisory lock must not outlive its client just because no other client comes. */
        bool abandoned = server->backend.holds_state && !server->last_borrower &&
                         now - server->since_us > RETRY_US;
        if (unused || abandoned || total_count(pool) > (size_t)pool->options.size)
            close_server(server);
        else
            channel_trim(&server->channel, LARGE_BUFFER_BYTES);
    }
}

void pool_tend(struct pool *pool)
{
    tend_servers(pool);
    if (pool->waiting && pool->options.wait_timeout_ms) {
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "pool-wait",
                    "no server connection came free within pool.wait_timeout (%" PRId64 " ms)",
                    pool->options.wait_timeout_ms);
        refusal_hint(&refusal, "End open transactions and close held cursors, then try again.");
        refuse_waiting(pool, *pool->now_us - pool->options.wait_timeout_ms * 1000, &refusal);
    }
    /* A reload may have changed who may have more. */
    for (struct map_walk walk = {0}; pool->waiting && map_next(&pool->shares, &walk);)
        update_share(pool, walk.value);
    dispatch(pool);
    /* One connection stays open, so that the server's health is known. */
    if (pool->options.size && pool_is_empty(pool) && *pool->now_us >= pool->retry_us)
        connect_one(pool);
}
