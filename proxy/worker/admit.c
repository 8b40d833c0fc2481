#include "proxy/worker/admit.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/clock.h"
#include "proxy/io/tls.h"
#include "proxy/wire/pairs.h"
#include "proxy/worker/cancel.h"
#include "state/mcp_login.h"

#define NEW_TOKEN_HINT "Connect with a URL from `rowfence token`."
#define NEW_JWT_HINT "Connect with a new JWT."

enum {
    /* Beyond max_clients: for cancel requests, and to tell the others why they are refused. */
    SPARE_CONNECTIONS = 256,
    LONGEST_BUDGET_WAIT_S = 60,
    MOST_SECRETS = 50000
};

static void free_secret(void *secret)
{
    explicit_bzero(secret, sizeof(struct scram_secret));
    free(secret);
}

void admit_free_secrets(struct worker *worker)
{
    map_free(&worker->secrets, free_secret);
}

/* Anyone can claim a tenant, so a login goes into a tenant's log only once that is proven. */
static void record_login(const struct client *client, bool proven, const struct refusal *refusal)
{
    const struct claims *claims = client->claims;
    const struct audit_field fields[] = {
        AUDIT_TEXT("verdict", refusal ? "refused" : "ok"),
        AUDIT_TEXT("client", client->name),
        AUDIT_FLAG("tls", client->channel.tls != NULL),
        AUDIT_TEXT("token", proven && claims->id[0] ? claims->id : NULL),
        AUDIT_TEXT("issuer", proven && claims->is_jwt ? claims_text(claims, "iss") : NULL),
        AUDIT_TEXT("sub", proven ? claims->subject : NULL),
        AUDIT_TEXT("run", proven && claims->run[0] ? claims->run : NULL),
        AUDIT_TEXT("access", !proven             ? NULL
                             : claims->may_write ? "write"
                                                 : "read"),
        AUDIT_TEXT("claimed_tenant", !proven && claims ? claims->tenants[0] : NULL),
        AUDIT_TEXT("rule", refusal ? refusal->rule : NULL),
        AUDIT_TEXT("reason", refusal ? refusal->message : NULL),
        AUDIT_TEXT("sqlstate", refusal ? refusal->sqlstate : NULL),
    };
    for (size_t i = 0; i < (proven ? claims->tenant_count : 1); i++)
        audit_event(client->worker->audit, proven ? claims->tenants[i] : NULL, "login", fields,
                    COUNT_OF(fields));
}

void admit_refuse(struct client *client, const struct refusal *refusal)
{
    record_login(client, false, refusal);
    client_end(client, refusal);
}

static void on_channel(void *client)
{
    client_wake(client);
}

/* When it is full, the login that has dawdled longest gives way. */
static bool make_room(struct worker *worker)
{
    const struct fleet *fleet = worker->fleet;
    int64_t open = atomic_load(&fleet->connections);
    if (open < worker->setup.options->max_clients + SPARE_CONNECTIONS &&
        open < fleet->spare_descriptors)
        return true;
    const struct chain *others = worker->leaving.count ? &worker->leaving : &worker->arriving;
    if (!others->count)
        return false;
    client_free(ITEM_OF(others->first, struct client, link));
    return true;
}

void admit_open(struct worker *worker, const struct peer *peer, const struct handoff *sandbox,
                struct chain *sandbox_clients)
{
    bool has_room = make_room(worker);
    struct client *client = xmalloc(sizeof *client);
    const struct proxy_options *options = worker->setup.options;
    int64_t patience_us = options->login_timeout_ms * 1000;
    *client = (struct client){
        .worker = worker,
        .deadline_us = patience_us ? clock_steady_us() + patience_us : INT64_MAX,
        .sandbox = sandbox,
        .is_on_this_host = peer->is_local || peer->is_loopback,
        .login = xcalloc(1, sizeof *client->login),
    };
    snprintf(client->name, sizeof client->name, "%s", sandbox ? "sandbox" : peer->name);
    channel_open(&client->channel, worker->base, peer->socket, on_channel, client);
    client->login->stream = &client->channel.stream;
    client->login->offers_tls = worker->setup.tls && !sandbox && !peer->is_local;
    client->login->requires_tls = client->login->offers_tls && !options->allow_plaintext;
    atomic_fetch_add(&worker->fleet->connections, 1);
    chain_append(&worker->arriving, &client->link);
    if (sandbox)
        chain_append(sandbox_clients, &client->in_sandbox);

    if (!has_room) {
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "max-clients",
                    "too many clients: rowfence is at max_clients, or at its limit of open files");
        admit_refuse(client, &refusal);
    }
}

static bool refuse_token(const struct claims *claims, struct refusal *refusal, const char *rule,
                         const char *message)
{
    refusal_set(refusal, SQLSTATE_BAD_LOGIN, rule, "%s", message);
    return refusal_hint(refusal, "%s",
                        !claims->is_jwt     ? NEW_TOKEN_HINT
                        : claims->issued_us ? NEW_JWT_HINT
                                            : "Connect with a new JWT that has `iat`.");
}

static bool has_current_key(const struct client *client)
{
    if (client->claims->is_jwt)
        return issuers_honour(client->worker->setup.issuers, client->claims);
    return client->sandbox || keyring_honours(client->worker->keyring, client->claims);
}

bool admit_check(const struct client *client, int64_t wall_us, bool thoroughly,
                 struct refusal *refusal)
{
    const struct revocations *revocations = client->worker->revocations;
    const struct claims *claims = client->claims;
    if (wall_us >= claims->expires_us)
        return refuse_token(claims, refusal, "expired", "the token has expired");
    if (!has_current_key(client))
        return refuse_token(claims, refusal, "retired-key",
                            "the key that signed the token is retired");
    for (size_t i = 0; thoroughly && i < claims->tenant_count; i++) {
        if (revocations_bar(revocations, claims->tenants[i], claims->issued_us))
            return refuse_token(claims, refusal, "revoked", "the tenant's access has been revoked");
    }
    if (thoroughly && revocations_bar_token(revocations, claims->id))
        return refuse_token(claims, refusal, "revoked", "the token has been revoked");
    return true;
}

static bool count_connection(struct client *client, const struct limits *limits,
                             struct refusal *refusal)
{
    struct fleet *fleet = client->worker->fleet;
    int64_t most = client->worker->setup.options->max_clients;
    if (atomic_load(&fleet->sessions) >= most)
        return refusal_set(refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "max-clients",
                           "too many clients: max_clients is %" PRId64, most);
    client->tenant =
        tenants_connect(&fleet->tenants, client->claims->tenants[0], limits->connections);
    if (!client->tenant)
        return refusal_set(
            refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "connections",
            "too many connections for this tenant: the limit connections is %" PRId64,
            limits->connections);
    atomic_fetch_add(&fleet->sessions, 1);
    return true;
}

/* A session is slowed when its tenant's log is over budget, but a login leaves a record at once. */
static bool has_log_budget(const struct client *client, struct refusal *refusal)
{
    const struct claims *claims = client->claims;
    int64_t wait_s =
        audit_wait_us(client->worker->audit, claims->tenants, claims->tenant_count) / 1000000;
    if (wait_s <= LONGEST_BUDGET_WAIT_S)
        return true;
    refusal_set(refusal, SQLSTATE_TOO_MANY_CONNECTIONS, "audit-budget",
                "this tenant has used up its budget of bytes in the audit log");
    return refusal_hint(refusal, "Try again in %" PRId64 " seconds.",
                        wait_s - LONGEST_BUDGET_WAIT_S);
}

static bool is_mcp_server(const struct client *client)
{
    const char *application = pairs_get(&client->login->settings, "application_name", "");
    return strcmp(application, MCP_LOGIN_APPLICATION) == 0;
}

static bool start_session(struct client *client, struct refusal *refusal)
{
    struct worker *worker = client->worker;
    const struct claims *claims = client->claims;
    assert(claims && !client->session);
    if (!admit_check(client, clock_wall_us(), true, refusal))
        return false;
    client->site = worker_site_of(worker, claims);
    if (!client->site)
        return refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "shards",
                           "the token's tenants are on different database servers");
    struct limits limits =
        proxy_limits_of(worker->setup.options, claims->tenants, claims->tenant_count);
    if (is_mcp_server(client) &&
        (!limits.bytes_returned || limits.bytes_returned > MCP_LOGIN_MAX_BYTES))
        limits.bytes_returned = MCP_LOGIN_MAX_BYTES;
    if (!site_is_ready(client->site, refusal) || !has_log_budget(client, refusal) ||
        !count_connection(client, &limits, refusal))
        return false;

    cancel_key_assign(client);
    const struct session_start start = {.group = &worker->group,
                                        .context = client,
                                        .client = &client->channel.stream,
                                        .claims = claims,
                                        .limits = limits,
                                        .settings = &client->login->settings,
                                        .cancel_key = client->cancel_key,
                                        .memory = &client->tenant->memory};
    client->session = session_new(&start, refusal);
    return client->session;
}

static void report_claims(struct buf *out, const struct claims *claims)
{
    wire_parameter_status(out, MCP_LOGIN_TENANT, claims->tenants[0]);
    wire_parameter_status(out, MCP_LOGIN_SEVERAL, claims->tenant_count > 1 ? "on" : "off");
    wire_parameter_status(out, MCP_LOGIN_WRITE, claims->may_write ? "on" : "off");
    struct cursor named = cursor_over(claims->named.bytes, claims->named.length);
    for (size_t i = 0; named.left; i++) {
        char key[64];
        snprintf(key, sizeof key, MCP_LOGIN_NAME, i);
        wire_parameter_status(out, key, cursor_text(&named));
        snprintf(key, sizeof key, MCP_LOGIN_VALUE, i);
        wire_parameter_status(out, key, cursor_text(&named));
    }
}

static void admit(struct client *client)
{
    struct refusal refusal;
    bool started = start_session(client, &refusal);
    record_login(client, true, started ? NULL : &refusal);
    if (!started) {
        client_end(client, &refusal);
        return;
    }
    if (is_mcp_server(client))
        report_claims(&client->channel.stream.out, client->claims);
    pool_join(&client->site->pool, &client->borrower, client->claims->tenants[0]);
    client_forget_login(client);
    chain_remove(&client->link);
    chain_append(&client->worker->admitted, &client->link);
}

static void challenge(struct client *client, const struct scram_secret *secret)
{
    if (client->channel.tls)
        tls_add_certificate_hash(client->channel.tls, &client->login->scram.certificate_hash);
    login_challenge(client->login, secret);
    client_wake(client);
}

static void derive(struct task *task)
{
    struct derivation *derivation = (struct derivation *)task;
    scram_derive(derivation->user, derivation->password, &derivation->secret);
}

static void on_derived(struct task *task)
{
    struct derivation *derivation = (struct derivation *)task;
    if (derivation->client) {
        derivation->client->derivation = NULL;
        challenge(derivation->client, &derivation->secret);
    }
    derivation_free(derivation);
}

static void read_token(struct client *client)
{
    struct worker *worker = client->worker;
    struct error error;
    client->claims = token_read(worker->keyring, client->login->user, client->password, &error);
    if (!client->claims) {
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_BAD_PASSWORD, "token", "authentication failed: %s",
                    error.message);
        refusal_hint(&refusal, NEW_TOKEN_HINT);
        admit_refuse(client, &refusal);
        return;
    }
    const struct scram_secret *known = map_get_text(&worker->secrets, client->password);
    if (known) {
        challenge(client, known);
        return;
    }
    struct derivation *derivation = xcalloc(1, sizeof *derivation);
    derivation->task = (struct task){.work = derive, .done = on_derived};
    derivation->client = client;
    derivation->user = xstrdup(client->login->user);
    memcpy(derivation->password, client->password, sizeof derivation->password);
    client->derivation = derivation;
    thread_pool_send(&worker->hashers, &derivation->task);
}

/* Only a proven token is remembered, so that strangers cannot crowd out the others. */
static void remember_secret(struct client *client)
{
    struct worker *worker = client->worker;
    if (map_get_text(&worker->secrets, client->password))
        return;
    if (worker->secrets.count >= MOST_SECRETS)
        admit_free_secrets(worker);
    struct scram_secret *secret = xmalloc(sizeof *secret);
    *secret = client->login->scram.secret;
    map_put_text(&worker->secrets, client->password, secret);
}

/* A JWT is sent as it is, so the client is refused before it can be asked to give one away. */
static void ask_for_jwt(struct client *client)
{
    struct refusal refusal;
    if (!client->worker->setup.options->issuer_count) {
        refusal_set(&refusal, SQLSTATE_BAD_LOGIN, "jwt",
                    "this server takes no JWT: its configuration has no `issuers`");
        refusal_hint(&refusal, NEW_TOKEN_HINT);
    } else if (!client->channel.tls && !client->is_on_this_host) {
        refusal_set(&refusal, SQLSTATE_BAD_LOGIN, "tls-required",
                    "a JWT is taken only over TLS, loopback or a Unix socket");
    } else {
        login_ask_password(client->login);
        return;
    }
    admit_refuse(client, &refusal);
}

static void read_jwt(struct client *client)
{
    struct jwt_outcome outcome;
    issuers_verify(client->worker->setup.issuers, client->login->password, &outcome);
    client->claims = outcome.claims;
    if (client->claims) {
        worker_refresh_credentials(client->worker);
        admit(client);
    } else if (outcome.may_retry) {
        client->awaited_issuer = outcome.issuer;
    } else {
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_BAD_PASSWORD, "jwt", "authentication failed: %s",
                    outcome.error.message);
        admit_refuse(client, &refusal);
    }
}

static bool has_awaited_keys(const struct client *client)
{
    return client->login->password &&
           !issuers_is_fetching(client->worker->setup.issuers, client->awaited_issuer);
}

void admit_wake_waiting(struct worker *worker)
{
    CHAIN_EACH(client, &worker->arriving, struct client, link) {
        if (has_awaited_keys(client))
            client_wake(client);
    }
}

static void start_tls(struct client *client)
{
    struct channel *channel = &client->channel;
    SSL_CTX *context = client->worker->setup.tls;
    channel_flush(channel);
    if (context && !channel->stream.out.length)
        channel->tls = tls_accept(context, channel->socket);
    if (!channel->tls)
        client_dismiss(client);
}

static struct claims *sandbox_claims(const struct handoff *handoff)
{
    const char *tenant = handoff->tenant;
    struct claims claims = {.issued_us = handoff->started_us,
                            .expires_us = INT64_MAX,
                            .may_write = handoff->may_write,
                            .tenant_count = 1,
                            .tenants = &tenant,
                            .named = handoff_claims(handoff)};
    snprintf(claims.run, sizeof claims.run, "%s", handoff->run);
    return claims_copy(&claims);
}

void admit_advance(struct client *client)
{
    struct login *login = client->login;
    switch (login_advance(login)) {
    case LOGIN_WAITING:
        if (has_awaited_keys(client))
            read_jwt(client);
        break;
    case LOGIN_WANTS_TLS:
        start_tls(client);
        break;
    case LOGIN_CANCELS:
        cancel_route(client, login->cancel_key, login->cancel_was_relayed);
        break;
    case LOGIN_NAMED:
        worker_refresh_credentials(client->worker);
        if (client->sandbox) {
            client->claims = sandbox_claims(client->sandbox);
            admit(client);
        } else if (strcmp(login->user, JWT_USER) == 0) {
            ask_for_jwt(client);
        } else {
            read_token(client);
        }
        break;
    case LOGIN_PROVEN:
        remember_secret(client);
        admit(client);
        break;
    case LOGIN_SENT_PASSWORD:
        read_jwt(client);
        break;
    case LOGIN_FAILED:
        admit_refuse(client, &login->failure);
        break;
    }
}
