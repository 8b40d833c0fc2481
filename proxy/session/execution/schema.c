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
 * it relies on one that began a moment ago (rewriter_pool.h).
 */
#include "proxy/session/internal.h"

void schema_note_check(struct session *session)
{
    session->checked_bytes = stream_unread(session->client).left;
}

void session_schema_checked(struct session *session)
{
    session->waiting = WAITS_FOR_NOTHING;
}

bool schema_admits(struct session *session, struct statement_ref ref, struct statement_ref target)
{
    /* A transaction can always end, and may hold the very lock that a migration waits for. */
    const struct template_statement *statement = ref_statement(ref);
    if (statement_controls_transaction(statement))
        return true;
    uint32_t flags = statement->flags | ref_statement(target)->flags;
    if (session->host->schema_is_current(session->context,
                                         flags & STATEMENT_WRITES && !session->checked_bytes) &&
        (!(flags & STATEMENT_NEEDS_CURRENT_CODE) || session->checked_bytes))
        return true;
    schema_note_check(session);
    session->waiting = WAITS_FOR_SCHEMA;
    session->host->check_schema(session->context);
    return false;
}

bool schema_admits_ref(struct session *session, struct statement_ref ref)
{
    const struct prepared *target = prepared_named_by(session, ref);
    return schema_admits(session, ref, target ? target->ref : (struct statement_ref){0});
}
