/* What a session asks of the thread that runs it. */
#pragma once

#include <stdatomic.h>

#include "audit/audit.h"
#include "loader/loader.h"
#include "plan/template.h"
#include "proxy/base/options.h"
#include "proxy/pool/backend.h"
#include "state/token.h"

/* Each function gets the session's `context`, and must not call back into the session. */
struct session_host {
    const struct rules *(*rules)(void *context);
    /* NULL when session_rewritten() will follow, after a check if the template uses the schema. */
    struct template *(*rewrite)(void *context, const struct rewrite_request *request);
    /* NULL when session_attach() or session_reject() will follow. */
    struct backend *(*acquire)(void *context);
    void (*release)(void *context);
    /* Withdraws the request for a template, a check or a server connection. */
    void (*withdraw)(void *context);
    /* Asks the server to cancel. The request counts in `cancels_in_flight` until it lands. */
    void (*cancel)(void *context);
    /* Counts a statement against the tenant's rate, unless it is over. */
    bool (*within_rate)(void *context, int64_t per_second);
    /* Adds who the client is, and buffers the record. */
    void (*record)(void *context, struct audit_statement *statement);
    void (*record_end)(void *context, const struct refusal *reason);
    bool (*flush_log)(void *context);
    /* Looks for new code. session_rewritten() follows, with NULL or a refusal. */
    void (*check_schema)(void *context);
    /* Has that done in the background, if writes would soon have to wait for it. */
    void (*check_schema_ahead)(void *context);
    /* Whether the tenant has log bytes left. If not, session_advance() will be called again. */
    bool (*within_log_budget)(void *context);
    /* Counts what the server has logged. Returns when the tenant is within its allowance again. */
    int64_t (*charge_server_log)(void *context, size_t bytes);
    /* Has session_advance() called soon. */
    void (*wake)(void *context);
};

/* What the sessions of one thread have in common. Zero it, and keep the first group current. */
struct session_group {
    const struct session_host *host;
    int64_t now_us; /* steady */
    struct pool_options pool;
    bool log_parameters;
    bool log_is_failing;

    uint64_t last_id;
    struct map unsaved_sequences; /* a ticket to its session's struct sequences */
    uint64_t recently_parsed[4096];
    struct buf sql, key, shape, rewritten, spans; /* scratch space */
};

void session_group_free(struct session_group *group);
