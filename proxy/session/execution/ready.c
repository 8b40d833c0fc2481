/*
 * Guarantees that nothing is sent on a snapshot of the schema that cannot be shown to be current.
 *
 * The rewriter pool checks for new code before it delivers a new template. A template that is
 * cached or prepared needs no check of its own, unless it is flagged: after CREATE CAST or CREATE
 * OPERATOR,
 *
 *     SELECT o::varchar FROM orders o
 *
 * can run a function that did not exist when it was rewritten. One check serves every message that
 * had arrived whole when it was asked for, so a Parse, a Bind and an Execute share it.
 *
 * A write can meet a new trigger or rule. A check for each one would cost as much as the write, so
 * it relies on one that began a moment ago (loader/loader.h).
 */
#include "common/utf8.h"
#include "proxy/session/execution/execution.h"

static bool decode(struct frontend *frontend, const char *text, size_t length, struct buf *sql,
                   struct refusal *refusal)
{
    bool valid = encoding_to_utf8(frontend->encoding, text, length, sql);
    if (!valid && frontend->encoding == encoding_utf8)
        return refusal_set(refusal, SQLSTATE_BAD_ENCODING, "encoding",
                           "invalid byte sequence for encoding \"UTF8\": 0x%02x",
                           (uint8_t)text[utf8_valid_prefix(text, length)]);
    if (!valid)
        return refusal_set(refusal, SQLSTATE_UNTRANSLATABLE, "encoding",
                           "the statement holds a byte that is no character in client_encoding");
    return true;
}

enum outcome ready_text(struct reply_queue *queue, const char *text, struct query_text **query)
{
    size_t length = strlen(text);
    AUTO_BUF struct buf converted = {0};
    *query = NULL;
    if (!encoding_is_ascii(text, length)) {
        struct refusal refusal;
        if (!decode(queue->frontend, text, length, &converted, &refusal)) {
            struct query_text *undecoded = query_text_hold(queue->frontend, &queue->frontend->own,
                                                           converted.data, converted.length);
            return batch_refuse(queue, &refusal, (struct statement_ref){undecoded, 0});
        }
        text = converted.data;
        length = converted.length;
    }
    *query = query_text_rewrite(queue->frontend, &queue->frontend->own, text, length);
    return *query ? DONE : AGAIN;
}

bool schema_admits(struct frontend *frontend, struct statement_ref ref, struct statement_ref target)
{
    /* A transaction can always end, and may hold the very lock that a migration waits for. */
    const struct template_statement *statement = ref_statement(ref);
    if (statement_controls_transaction(statement))
        return true;
    uint32_t flags = statement->flags | ref_statement(target)->flags;
    const struct rules *rules = frontend_rules(frontend);
    int64_t now = frontend->group->now_us;
    bool code_is_current = !(flags & STATEMENT_NEEDS_CURRENT_CODE) &&
                           (!(flags & STATEMENT_WRITES) || now < rules->code_current_until_us);
    if (flags & STATEMENT_WRITES && code_is_current)
        frontend->host->check_schema_ahead(frontend->context);
    if (now < rules->current_until_us && (frontend->checked_bytes || code_is_current))
        return true;
    frontend_await_check(frontend, WAITS_FOR_SCHEMA);
    frontend->host->check_schema(frontend->context);
    return false;
}

bool ready_statement(struct names *names, struct statement_ref ref)
{
    struct prepared *target = prepared_named_by(names, ref);
    return (!target || prepared_refresh(names, target)) &&
           schema_admits(names->frontend, ref, target ? target->ref : NO_STATEMENT);
}

bool ready_connection(struct settings *settings)
{
    if (!settings->queue->backend) {
        if (settings->sequences.is_being_saved)
            return false;
        struct backend *backend = settings->frontend->host->acquire(settings->frontend->context);
        if (!backend) {
            settings->frontend->waiting = WAITS_FOR_BACKEND;
            return false;
        }
        queue_attach(settings->queue, backend);
    }
    if (!queue_between_transactions(settings->queue))
        return true;
    if (!sequences_take_connection(settings))
        return false;
    reset_for_session(settings);
    if (settings_reset_connection(settings))
        return false;
    if (settings->parameters_checksum != settings->queue->backend->parameters_checksum) {
        settings_announce(settings->frontend, &settings->queue->backend->parameters);
        settings_follow_parameters(settings);
        return false; /* since the text may now have to be read otherwise */
    }
    return true;
}
