/*
 * A session's settings follow it from one server connection to the next. The proxy does not imitate
 * SET, with its savepoints and set_config(): after a transaction that may have changed something it
 * asks the server what is in force. And before a connection serves a session with other settings,
 * it is reset and given the right ones.
 */
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/quote.h"
#include "plan/settings.h"
#include "policy/expression.h"
#include "proxy/session/settings/settings.h"
#include "state/signature.h"

#define READ_ONLY_SETTING "default_transaction_read_only"
#define SIGNATURE_PORTAL "rowfence signature"
/* No setting has this name. */
#define CURSOR_ROW "held cursor"

enum {
    MAX_CUSTOM_NAME_BYTES = 8 * 1024,
    MAX_SETTINGS_BYTES = 1024 * 1024
};

void settings_free(struct settings *settings)
{
    buf_free(&settings->startup);
    buf_free(&settings->changes);
    buf_free(&settings->defaults);
    buf_free(&settings->current);
    buf_free(&settings->reported);
    buf_free(&settings->custom);
    path_forget(settings);
    deferral_reset(&settings->deferral);
    sequences_free(settings);
}

/* Leaves out what is not allowed, and returns false if there was any. */
static bool add_checked(const struct frontend *frontend, const struct ruleset *ruleset,
                        const struct buf *asked, struct buf *pairs, struct refusal *refusal)
{
    struct rewrite_request request = query_text_request(frontend, "", 0);
    AUTO_BUF struct buf value = {0};
    bool all = true;
    for (struct pair pair = {0}; pairs_next(asked, &pair);) {
        struct refusal problem;
        buf_truncate(&value, 0);
        if (setting_check(ruleset, &request, pair.name, pair.value, &value, &problem)) {
            pairs_put(pairs, pair.name, buf_text(&value));
        } else if (all) {
            *refusal = problem;
            all = false;
        }
    }
    return all;
}

/* Extends a text[] literal, which is empty until it has an element. */
static void add_element(struct buf *array, const char *text)
{
    bool is_first = !array->length;
    buf_truncate(array, is_first ? 0 : array->length - 1);
    buf_add_text(array, is_first ? "{\"" : ",\"");
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\\')
            buf_add_byte(array, '\\');
        buf_add_byte(array, *at);
    }
    buf_add_text(array, "\"}");
}

/* Only those that a condition reads: a connection is reset whenever they differ. */
static void add_claims(const struct catalog *catalog, const struct claims *claims,
                       struct buf *array)
{
    AUTO_BUF struct buf added = {0};
    for (size_t i = 0; i < catalog->expressions.count; i++) {
        const struct policy_expression *expression = catalog->expressions.items[i];
        for (size_t n = 0; !expression->type_sql && n < expression->parts.count; n++) {
            const char *name = expression->parts.items[n].claim;
            const char *value = name ? claims_text(claims, name) : NULL;
            if (!value || claim_list_get(claim_list_in(&added), name))
                continue;
            claim_list_add(&added, name, "");
            add_element(array, name);
            add_element(array, value);
        }
    }
}

/* What nothing that a client asks for may override. */
static void add_pinned(const struct frontend *frontend, const struct ruleset *ruleset,
                       struct buf *pairs)
{
    const struct claims *claims = frontend->claims;
    if (!claims->may_write)
        pairs_put(pairs, READ_ONLY_SETTING, "on");
    if (!ruleset->catalog->has_rowfence_policies)
        return;
    AUTO_BUF struct buf tenants = {0};
    for (size_t i = 0; i < claims->tenant_count; i++)
        add_element(&tenants, claims->tenants[i]);
    pairs_put(pairs, RULESET_TENANTS_SETTING, tenants.data);
    AUTO_BUF struct buf named = {0};
    add_claims(ruleset->catalog, claims, &named);
    if (named.length)
        pairs_put(pairs, RULESET_CLAIMS_SETTING, named.data);

    AUTO_BUF struct buf signature = {0};
    signature_add(tenants.data, buf_text(&named), &signature);
    if (signature.length)
        pairs_put(pairs, SIGNATURE_SETTING, signature.data);
}

/* Spelt as the server will show it, so that it is not taken for a change of the client's. */
static void add_timeout(struct buf *pairs, const char *name, int64_t milliseconds)
{
    static const struct {
        const char *name;
        int64_t milliseconds;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}};
    if (!milliseconds)
        return;
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(units) && milliseconds % units[unit].milliseconds)
        unit++;
    char value[32];
    snprintf(value, sizeof value, "%" PRId64 "%s", milliseconds / units[unit].milliseconds,
             units[unit].name);
    pairs_add(pairs, name, value);
}

/* In the server's spelling, or in that of a value that setting_check() has lowered. */
static bool has_timeout(const struct buf *pairs, const char *name, int64_t milliseconds)
{
    AUTO_BUF struct buf usual = {0};
    add_timeout(&usual, name, milliseconds);
    AUTO_FREE char *lowered = xasprintf("%" PRId64 "ms", milliseconds);
    const char *value = pairs_get(pairs, name, "");
    return milliseconds &&
           (strcmp(value, pairs_get(&usual, name, "")) == 0 || strcmp(value, lowered) == 0);
}

bool settings_compute(struct settings *settings, struct refusal *refusal)
{
    struct frontend *frontend = settings->frontend;
    settings->generation = frontend_rules(frontend)->generation;
    settings->stale = false;
    const struct ruleset *ruleset = frontend_rules(frontend)->ruleset;

    buf_truncate(&settings->defaults, 0);
    pairs_add(&settings->defaults, "search_path", ruleset->search_path);
    add_timeout(&settings->defaults, "lock_timeout", frontend->limits.lock_timeout_ms);
    /* The server keeps this limit too, so that it holds when the proxy is gone. */
    int64_t limit_ms = frontend->limits.statement_timeout_ms;
    int64_t role_ms = ruleset->catalog->statement_timeout_ms;
    add_timeout(&settings->defaults, "statement_timeout",
                role_ms && role_ms < limit_ms ? role_ms : limit_ms);
    bool allowed = add_checked(frontend, ruleset, &settings->startup, &settings->defaults, refusal);
    add_pinned(frontend, ruleset, &settings->defaults);

    struct refusal ignored;
    buf_truncate(&settings->current, 0);
    buf_add(&settings->current, settings->defaults.data, settings->defaults.length);
    add_checked(frontend, ruleset, &settings->changes, &settings->current, &ignored);
    add_pinned(frontend, ruleset, &settings->current);

    settings->timeout_is_limit = has_timeout(&settings->current, "statement_timeout", limit_ms);

    uint8_t digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const uint8_t *)settings->current.data, settings->current.length, digest))
        abort();
    memcpy(settings->digest.bytes, digest, sizeof settings->digest.bytes);
    path_use(frontend, pairs_get(&settings->current, "search_path", ""));
    return allowed;
}

void settings_refresh(struct settings *settings)
{
    struct refusal ignored;
    if (settings->stale || settings->generation != frontend_rules(settings->frontend)->generation)
        (void)!settings_compute(settings, &ignored);
}

static bool is_reset(const struct template_statement *statement)
{
    return statement->kind == STATEMENT_RESET || statement->kind == STATEMENT_DISCARD_ALL;
}

static bool concerns(const struct template_statement *statement, const char *name)
{
    return (is_reset(statement) && !statement->name[0]) || strcasecmp(statement->name, name) == 0;
}

/* pg_settings lists an extension's setting only on a connection that has loaded the extension. */
static void note_name(struct settings *settings, const char *name)
{
    if (strchr(name, '.') && settings->custom.length < MAX_CUSTOM_NAME_BYTES)
        pairs_put(&settings->custom, name, "");
}

void settings_note_statement(struct settings *settings, const struct template_statement *statement)
{
    path_note_statement(settings, statement);
    deferral_note_statement(&settings->deferral, statement);
    if (statement->kind == STATEMENT_DISCARD_ALL)
        settings->touched = settings->changed = true;
    else if (!(statement->flags & STATEMENT_CHANGES_SETTINGS))
        return;

    const char *usual_encoding = pairs_get(&settings->defaults, "client_encoding", "UTF8");
    if (concerns(statement, "client_encoding") &&
        !(settings->frontend->encoding ==
          encoding_find(is_reset(statement) ? usual_encoding : statement->value)))
        settings->encoding_touched = true;
    if (concerns(statement, "search_path"))
        path_change(settings,
                    is_reset(statement) ? pairs_get(&settings->defaults, "search_path", "")
                                        : statement->value,
                    statement->flags & STATEMENT_LOCAL);
    note_name(settings, statement->name);
}

/* With a statement, only the settings that it resets. The text is all ASCII, and has no secret. */
static void add_assignments(const struct buf *pairs, const struct template_statement *reset,
                            struct buf *sql)
{
    const char *lead = "SELECT ";
    for (struct pair pair = {0}; pairs_next(pairs, &pair);) {
        if ((reset && !concerns(reset, pair.name)) || strcmp(pair.name, SIGNATURE_SETTING) == 0)
            continue;
        buf_printf(sql, "%spg_catalog.set_config(", lead);
        quote_literal(sql, pair.name);
        buf_add_text(sql, ", ");
        quote_literal(sql, pair.value);
        buf_add_text(sql, reset && reset->flags & STATEMENT_LOCAL ? ", true)" : ", false)");
        lead = ", ";
    }
}

void settings_add_restore(const struct settings *settings,
                          const struct template_statement *statement, struct buf *sql)
{
    if (is_reset(statement))
        add_assignments(&settings->defaults, statement, sql);
    else if (statement->flags & STATEMENT_CHANGES_SETTINGS &&
             !settings->frontend->claims->may_write)
        buf_add_text(sql, "SET " READ_ONLY_SETTING " = on");
}

/*
 * The signature travels as a parameter. In a statement's text, code that runs for another tenant
 * could read it from pg_stat_activity, since all tenants share the role. The caller expects the
 * replies.
 */
static void send_signature(struct reply_queue *queue, const char *signature)
{
    struct buf *out = queue_outbox(queue);
    wire_parse(out, "", "SELECT pg_catalog.set_config('" SIGNATURE_SETTING "', $1, false)",
               (struct cursor){0});
    queue->backend->unnamed = 0;
    wire_bind(out, SIGNATURE_PORTAL, "",
              &(struct cursor){.next = signature, .left = strlen(signature)}, 1);
    wire_execute(out, SIGNATURE_PORTAL, 0);
}

static void set_signature(struct settings *settings)
{
    const char *signature = pairs_get(&settings->current, SIGNATURE_SETTING, NULL);
    if (!signature)
        return;
    send_signature(settings->queue, signature);
    wire_empty(queue_outbox(settings->queue), WIRE_SYNC);
    queue_expect(settings->queue, WIRE_SYNC, RESETTING);
}

bool settings_lose_signature(const struct settings *settings,
                             const struct template_statement *statement)
{
    return is_reset(statement) && concerns(statement, SIGNATURE_SETTING) &&
           pairs_get(&settings->current, SIGNATURE_SETTING, NULL);
}

void settings_restore_signature(struct settings *settings)
{
    queue_target(settings->queue, WIRE_CLOSE, WIRE_PORTAL, SIGNATURE_PORTAL, SWALLOWED);
    send_signature(settings->queue, pairs_get(&settings->current, SIGNATURE_SETTING, ""));
    queue_expect(settings->queue, WIRE_PARSE, SWALLOWED);
    queue_expect(settings->queue, WIRE_BIND, SWALLOWED);
    queue_expect(settings->queue, WIRE_EXECUTE, SWALLOWED);
    queue_target(settings->queue, WIRE_CLOSE, WIRE_PORTAL, SIGNATURE_PORTAL, SWALLOWED);
}

bool settings_reset_connection(struct settings *settings)
{
    struct backend *backend = settings->queue->backend;
    if (memcmp(&backend->settings, &settings->digest, sizeof settings->digest) != 0) {
        /* Two transactions, since under the last session's isolation level a SELECT could wait. */
        AUTO_BUF struct buf sql = {0};
        add_assignments(&settings->current, NULL, &sql);
        queue_own_query(settings->queue, "RESET ALL", RESETTING);
        set_signature(settings); /* before the client's statement_timeout is in force */
        queue_own_query(settings->queue, buf_text(&sql), RESETTING);
        backend->settings = settings->digest;
    }
    return settings->queue->first;
}

void settings_read(struct settings *settings)
{
    /* The client's statement_timeout is read first, and then kept from cutting the rest short. */
    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql,
                 "SELECT 'statement_timeout', pg_catalog.current_setting('statement_timeout');"
                 "SET LOCAL statement_timeout = 0;"
                 "SELECT '" CURSOR_ROW "', '' FROM pg_catalog.pg_cursors LIMIT 1");
    if (settings->changed) {
        settings->queue->backend->settings = (struct settings_digest){0};
        buf_add_text(&sql, ";SELECT name, pg_catalog.current_setting(name)"
                           " FROM pg_catalog.pg_settings WHERE source = 'session' AND name NOT IN"
                           " ('statement_timeout', 'transaction_isolation',"
                           " 'transaction_read_only', 'transaction_deferrable')");
        for (struct pair pair = {0}; pairs_next(&settings->custom, &pair);) {
            buf_add_text(
                &sql,
                " UNION ALL SELECT n, pg_catalog.current_setting(n, true) FROM pg_catalog.lower(");
            quote_literal(&sql, pair.name);
            buf_add_text(&sql, ") n");
        }
    }
    if (settings->queue->backend->drops_staging) {
        buf_add_text(&sql, ";DISCARD TEMP");
        settings->queue->backend->staged_table = 0;
    }
    buf_truncate(&settings->reported, 0);
    queue_own_query(settings->queue, sql.data, READING_SETTINGS);
}

static bool read_column(const struct frontend *frontend, struct cursor *row, struct buf *text)
{
    uint32_t length = cursor_u32(row);
    const char *bytes = cursor_bytes(row, length);
    return bytes && encoding_to_utf8(frontend->encoding, bytes, length, text);
}

void settings_take_row(struct settings *settings, struct cursor row)
{
    AUTO_BUF struct buf name = {0};
    AUTO_BUF struct buf value = {0};
    struct buf *reported = &settings->reported;
    if (cursor_u16(&row) == 2 && read_column(settings->frontend, &row, &name) &&
        read_column(settings->frontend, &row, &value))
        pairs_put(reported, buf_text(&name), buf_text(&value));
    if (reported->length > MAX_SETTINGS_BYTES) {
        struct refusal reason;
        refusal_set(&reason, SQLSTATE_OVER_LIMIT, "setting",
                    "the session's settings are over the limit of %d bytes", MAX_SETTINGS_BYTES);
        batch_end_session(settings->queue, &reason);
    }
}

void settings_finish_reading(struct settings *settings)
{
    settings->holds_cursor = pairs_get(&settings->reported, CURSOR_ROW, NULL);
    settings->cursors_changed = false;
    struct backend *backend = settings->queue->backend;
    backend->staged_bytes = backend->drops_staging ? 0 : backend->staged_bytes;
    backend->drops_staging = false;
    if (settings->changed) {
        buf_truncate(&settings->changes, 0);
        for (struct pair pair = {0}; pairs_next(&settings->reported, &pair);) {
            const char *unset = strcmp(pair.name, "statement_timeout") == 0 ? "0" : NULL;
            const char *usual = pairs_get(&settings->defaults, pair.name, unset);
            if (strcmp(pair.name, CURSOR_ROW) == 0 || (usual && strcmp(usual, pair.value) == 0))
                continue;
            pairs_add(&settings->changes, pair.name, pair.value);
            if (setting_is_changeable(pair.name))
                note_name(settings, pair.name);
        }
        settings->changed = false;
        settings->stale = true;
        settings_refresh(settings);
    }
    buf_free(&settings->reported);
}

void settings_announce_one(struct frontend *frontend, const char *name, const char *value)
{
    wire_parameter_status(&frontend->client->out, name,
                          strcmp(name, "is_superuser") == 0 ? "off" : value);
}

void settings_announce(struct frontend *frontend, const struct buf *parameters)
{
    for (struct pair pair = {0}; pairs_next(parameters, &pair);)
        settings_announce_one(frontend, pair.name, pair.value);
}

void settings_follow_parameters(struct settings *settings)
{
    const struct buf *parameters = &settings->queue->backend->parameters;
    const struct encoding *encoding = encoding_in_effect(
        pairs_get(parameters, "client_encoding", ""), pairs_get(parameters, "server_encoding", ""));
    settings->parameters_checksum = settings->queue->backend->parameters_checksum;
    if (encoding && strcmp(pairs_get(parameters, "standard_conforming_strings", ""), "on") == 0) {
        settings->frontend->encoding = encoding;
        return;
    }
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_NOT_SUPPORTED, "setting",
                "this client_encoding or standard_conforming_strings is not supported");
    refusal_hint(&reason, "Use UTF8, and leave standard_conforming_strings on.");
    batch_end_session(settings->queue, &reason);
}

bool settings_encode(const struct settings *settings, const char *sql, size_t length,
                     struct buf *out, struct refusal *refusal)
{
    if (encoding_is_ascii(sql, length)) {
        buf_add(out, sql, length);
        return true;
    }
    /* The server reports a new encoding only when the batch ends. */
    if (settings->encoding_touched && settings->queue->batch_has_run) {
        refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "encoding",
                    "text that is not ASCII cannot be sent together with a change of "
                    "client_encoding");
        return refusal_hint(refusal, "Change client_encoding by itself, outside a transaction.");
    }
    return encoding_from_utf8(settings->frontend->encoding, sql, length, out) ||
           refusal_set(refusal, SQLSTATE_UNTRANSLATABLE, "encoding",
                       "the statement needs a character that client_encoding does not have");
}
