/*
 * Guarantees that a few tenants cannot keep a pool from the rest, whether by cursors, by open
 * transactions or by statements without end. The pool keeps connections free for newcomers, but
 * enough newcomers use those up. A session then has to go, and it is one of the tenant that holds
 * the most. A tenant's only transaction is never taken: its time limits bound that.
 */
#include "proxy/worker/reclaim.h"

enum {
    IDLE_PATIENCE_US = 1000 * 1000,
    BUSY_PATIENCE_US = 15 * 1000 * 1000
};

/* In time to be of use to whoever waits. */
static int64_t patience_us(const struct pool *pool, int64_t most_us)
{
    int64_t half_us = pool->options.wait_timeout_ms * 1000 / 2;
    return half_us && half_us < most_us ? half_us : most_us;
}

struct candidate {
    struct client *client;
    int64_t held; /* by its tenant, on all workers */
    int64_t idle_us;
};

static bool may_be_ended(const struct pool *pool, const struct candidate *one, int64_t starved_us)
{
    bool is_idle = one->idle_us >= patience_us(pool, IDLE_PATIENCE_US);
    bool is_urgent = starved_us >= patience_us(pool, BUSY_PATIENCE_US);
    if (one->held > 1)
        return is_idle || is_urgent;
    return is_idle && is_urgent && session_is_idle(one->client->session);
}

void reclaim_connection(const struct worker *worker, const struct pool *pool)
{
    int64_t now = worker->group.now_us;
    int64_t since_us = pool_starved_since(pool);
    if (since_us > now - patience_us(pool, IDLE_PATIENCE_US))
        return;

    struct candidate best = {0};
    CHAIN_EACH(server, &pool->lent, struct server, link) {
        struct client *client = ITEM_OF(&server->borrower->link, struct client, borrower.link);
        struct candidate one = {client, client->tenant->servers,
                                now - session_silent_since(client->session)};
        if (may_be_ended(pool, &one, now - since_us) &&
            (one.held > best.held || (one.held == best.held && one.idle_us > best.idle_us)))
            best = one;
    }
    if (!best.client)
        return;
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_TOO_MANY_CONNECTIONS, "pool-reclaimed",
                "terminating connection because it keeps a server connection that others need");
    refusal_hint(&reason, "End transactions and close held cursors sooner, or open fewer at once.");
    client_end(best.client, &reason);
}
