#include "proxy/worker/client.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LEAVING_PATIENCE_US = 5000000
};

void client_wake(struct client *client)
{
    if (!client->awake.chain)
        chain_append(&client->worker->awake, &client->awake);
}

static void withdraw(void *context)
{
    struct client *client = context;
    if (client->queued)
        queued_cancel(client->queued);
    client->queued = NULL;
    pool_withdraw(&client->site->pool, &client->borrower);
}

void derivation_free(struct derivation *derivation)
{
    free(derivation->user);
    explicit_bzero(derivation, sizeof *derivation);
    free(derivation);
}

void client_forget_login(struct client *client)
{
    struct derivation *derivation = client->derivation;
    if (derivation && thread_pool_recall(&client->worker->hashers, &derivation->task))
        derivation_free(derivation);
    else if (derivation)
        derivation->client = NULL;
    client->derivation = NULL;
    if (client->login)
        login_free(client->login);
    free(client->login);
    client->login = NULL;
    explicit_bzero(client->password, sizeof client->password);
}

/* Gives up all but the socket. */
static void strip(struct client *client)
{
    struct fleet *fleet = client->worker->fleet;
    client_forget_login(client);
    map_remove(&client->worker->by_cancel_key, &client->cancel_key, sizeof client->cancel_key);
    if (client->session) {
        bool running = session_is_running(client->session);
        withdraw(client);
        session_free(client->session);
        client->session = NULL;
        client->tenant->servers -= client->borrower.server != NULL;
        pool_leave(&client->site->pool, &client->borrower, running);
    }
    if (client->tenant) {
        tenants_disconnect(&fleet->tenants, client->tenant);
        atomic_fetch_sub(&fleet->sessions, 1);
        client->tenant = NULL;
    }
    chain_remove(&client->in_sandbox);
    chain_remove(&client->link);
    client->sandbox = NULL;
}

void client_free(struct client *client)
{
    strip(client);
    chain_remove(&client->awake);
    chain_remove(&client->unflushed);
    channel_release(&client->channel);
    SSL_free(client->channel.tls);
    close(client->channel.socket);
    atomic_fetch_sub(&client->worker->fleet->connections, 1);
    free(client->claims);
    free(client);
}

void client_dismiss(struct client *client)
{
    strip(client);
    client->deadline_us = client->worker->group.now_us + LEAVING_PATIENCE_US;
    chain_append(&client->worker->leaving, &client->link);
    client_wake(client);
}

void client_end(struct client *client, const struct refusal *reason)
{
    if (client->session) {
        session_end(client->session, reason);
        client_wake(client);
    } else if (client->login) {
        report_refusal(&client->channel.stream.out, "FATAL", reason, 0, encoding_utf8);
        client_dismiss(client);
    }
}

static void advance_session(struct client *client)
{
    struct session *session = client->session;
    const struct pool *pool = &client->site->pool;
    session_advance(session);
    if (pool_is_exhausted(pool, &client->borrower) &&
        session_greet_early(session, &pool->parameters))
        session_advance(session);

    /* What the server said before it went has been passed on, unless the client is behind. */
    const struct server *server = client->borrower.server;
    struct refusal reason;
    if (server && server->channel.closed && !stream_is_full(&client->channel.stream)) {
        refusal_set(&reason, SQLSTATE_CONNECTION_FAILED, NO_RULE,
                    "the connection to the database server was lost");
        refusal_hint(&reason, "A write that was under way may or may not have been committed.");
        session_end(session, &reason);
    } else if (client->worker->drain_deadline_us && session_is_idle(session)) {
        refusal_set(&reason, SQLSTATE_SHUTDOWN, NO_RULE, SHUTDOWN_MESSAGE);
        session_end(session, &reason);
    }
}

void client_advance(struct client *client)
{
    if (client->session && !client->channel.closed)
        advance_session(client);
    if (!client->unflushed.chain)
        chain_append(&client->worker->unflushed, &client->unflushed);
}

/* Returns whether the session can now get further, or has something new to learn. */
static bool flush_channel(struct channel *channel)
{
    bool was_full = stream_is_full(&channel->stream);
    bool was_closed = channel->closed;
    channel_flush(channel);
    return (was_full && !stream_is_full(&channel->stream)) || channel->closed != was_closed;
}

void client_flush(struct client *client, bool log_was_flushed)
{
    struct channel *channel = &client->channel;
    if (client->session) {
        session_log_flushed(client->session, log_was_flushed);
        if (session_has_ended(client->session))
            client_dismiss(client);
    }
    struct server *server = client->borrower.server;
    if (server && !channel->closed && flush_channel(&server->channel))
        client_wake(client);
    if (flush_channel(channel))
        client_wake(client);

    bool leaving = client->link.chain == &client->worker->leaving;
    if (channel->closed || (leaving && !channel->stream.out.length))
        client_free(client);
    else if (leaving)
        chain_remove(&client->awake);
}

static const struct rules *rules(void *context)
{
    return rewriter_pool_rules(((struct client *)context)->site->rewriters);
}

static void on_rewritten(struct template *template, void *context)
{
    struct client *client = context;
    client->queued = NULL;
    session_rewritten(client->session, template);
    client_wake(client);
}

static struct template *rewrite(void *context, const struct rewrite_request *request)
{
    struct client *client = context;
    struct rewriter_pool *rewriters = client->site->rewriters;
    struct template *cached = rewriter_pool_cached(rewriters, request);
    if (!cached)
        client->queued = rewriter_pool_submit(rewriters, request, client->claims->tenants[0],
                                              on_rewritten, client);
    return cached;
}

static void check_schema(void *context)
{
    struct client *client = context;
    client->queued = rewriter_pool_submit(client->site->rewriters, NULL, client->claims->tenants[0],
                                          on_rewritten, client);
}

static void check_schema_ahead(void *context)
{
    struct client *client = context;
    rewriter_pool_check_ahead(client->site->rewriters, client->worker->group.now_us);
}

static struct backend *acquire(void *context)
{
    struct client *client = context;
    bool granted = pool_acquire(&client->site->pool, &client->borrower);
    client->tenant->servers += granted;
    return granted ? &client->borrower.server->backend : NULL;
}

static void release(void *context)
{
    struct client *client = context;
    client->tenant->servers--;
    pool_release(&client->site->pool, &client->borrower);
}

static void cancel(void *context)
{
    struct client *client = context;
    pool_cancel(&client->site->pool, client->borrower.server);
}

static bool within_rate(void *context, int64_t per_second)
{
    const struct client *client = context;
    return tenants_admit_statement(&client->worker->fleet->tenants, client->tenant, per_second,
                                   client->worker->group.now_us);
}

static int64_t charge_server_log(void *context, size_t bytes)
{
    const struct client *client = context;
    return tenants_charge_server_log(&client->worker->fleet->tenants, client->tenant, bytes,
                                     client->worker->group.now_us);
}

static void record(void *context, struct audit_statement *statement)
{
    const struct client *client = context;
    const struct claims *claims = client->claims;
    statement->tenants = claims->tenants;
    statement->tenant_count = claims->tenant_count;
    statement->token = claims->id[0] ? claims->id : NULL;
    statement->subject = claims->subject;
    statement->run = claims->run[0] ? claims->run : NULL;
    statement->client = client->name;
    audit_statement(client->worker->audit, statement);
}

static void record_end(void *context, const struct refusal *reason)
{
    const struct client *client = context;
    const struct claims *claims = client->claims;
    const struct audit_field fields[] = {
        AUDIT_TEXT("client", client->name),
        AUDIT_TEXT("token", claims->id[0] ? claims->id : NULL),
        AUDIT_TEXT("sub", claims->subject),
        AUDIT_TEXT("run", claims->run[0] ? claims->run : NULL),
        AUDIT_TEXT("rule", reason->rule[0] ? reason->rule : NULL),
        AUDIT_TEXT("sqlstate", reason->sqlstate),
        AUDIT_TEXT("reason", reason->message),
    };
    for (size_t i = 0; i < claims->tenant_count; i++)
        audit_event(client->worker->audit, claims->tenants[i], "disconnect", fields,
                    COUNT_OF(fields));
}

static bool flush_log(void *context)
{
    return worker_flush_log(((struct client *)context)->worker);
}

static bool within_log_budget(void *context)
{
    struct client *client = context;
    const struct claims *claims = client->claims;
    client->awaits_log_budget =
        audit_wait_us(client->worker->audit, claims->tenants, claims->tenant_count) > 0;
    return !client->awaits_log_budget;
}

static void wake(void *context)
{
    client_wake(context);
}

const struct session_host client_session_host = {
    rules,
    rewrite,
    acquire,
    release,
    withdraw,
    cancel,
    within_rate,
    record,
    record_end,
    flush_log,
    check_schema,
    check_schema_ahead,
    within_log_budget,
    charge_server_log,
    wake,
};

static struct client *client_of(struct borrower *borrower)
{
    return (struct client *)(void *)((char *)borrower - offsetof(struct client, borrower));
}

static void on_woken(struct borrower *borrower)
{
    client_wake(client_of(borrower));
}

static void on_granted(struct borrower *borrower)
{
    client_of(borrower)->tenant->servers++;
    session_attach(client_of(borrower)->session, &borrower->server->backend);
    on_woken(borrower);
}

static void on_refused(struct borrower *borrower, const struct refusal *refusal)
{
    session_reject(client_of(borrower)->session, refusal);
    on_woken(borrower);
}

const struct pool_events client_pool_events = {on_granted, on_refused, on_woken};
