/* A statement's audit record. */
#include <stdlib.h>

#include "audit/classify.h"
#include "proxy/session/internal.h"

static void add_span(struct buf *spans, size_t start, size_t end)
{
    struct audit_span *last =
        spans->length ? (struct audit_span *)(void *)(spans->data + spans->length) - 1 : NULL;
    if (last && last->offset + last->length == start)
        last->length += (uint32_t)(end - start);
    else if (end > start)
        buf_add(spans, &(struct audit_span){(uint32_t)start, (uint32_t)(end - start)},
                sizeof(struct audit_span));
}

/* The plan's steps as they were sent, but with the client's names for prepared statements. */
static void add_rewritten(struct session *session, struct source source,
                          struct audit_statement *record)
{
    const struct template_statement *statement = source_statement(source);
    if (!source.script || !statement->step_count)
        return;
    const struct template *plan = source.script->plan;
    struct template_values values = script_values(session, source.script, statement->name);
    struct buf *text = &session->group->rewritten;
    struct buf *spans = &session->group->spans;
    buf_truncate(text, 0);
    buf_truncate(spans, 0);
    for (size_t i = 0; i < statement->step_count; i++) {
        if (i) {
            buf_add_text(text, "; ");
            add_span(spans, text->length - 2, text->length);
        }
        const struct piece *piece = &plan->pieces[statement->steps[i].first_piece];
        for (size_t left = statement->steps[i].piece_count; left; left--, piece++) {
            size_t start = text->length;
            struct refusal ignored;
            if (!render_piece(plan, piece, &values, text, &ignored))
                return;
            if (piece->kind == PIECE_ADDED || piece->kind == PIECE_TENANT)
                add_span(spans, start, text->length);
        }
    }
    record->rewritten = buf_text(text);
    record->rewritten_length = text->length;
    record->added = (const struct audit_span *)(const void *)spans->data;
    record->added_count = spans->length / sizeof *record->added;
}

/* Returns the array for free(). A malformed Bind, which the server refuses, gives none. */
static struct audit_parameter *add_parameters(const struct portal *portal,
                                              struct audit_statement *record)
{
    if (!portal || !portal->bind.length)
        return NULL;
    struct cursor bind = cursor_over(portal->bind.data, portal->bind.length);
    size_t format_count = cursor_u16(&bind);
    const char *formats = cursor_bytes(&bind, 2 * format_count);
    size_t count = cursor_u16(&bind);
    if (bind.failed || (format_count > 1 && format_count != count))
        return NULL;

    struct audit_parameter *parameters = xcalloc(count, sizeof *parameters);
    for (size_t i = 0; i < count; i++) {
        uint32_t length = cursor_u32(&bind);
        parameters[i].binary = format_count && formats[format_count > 1 ? 2 * i + 1 : 1];
        if (length != UINT32_MAX) {
            parameters[i].bytes = cursor_bytes(&bind, length);
            parameters[i].length = length;
        }
    }
    record->parameters = parameters;
    record->parameter_count = bind.failed ? 0 : count;
    return parameters;
}

static void write_record(struct session *session, const struct call *call,
                         struct audit_statement *record)
{
    struct source source = call->source.script ? call->source : call->target;
    const struct template_statement *statement = source_statement(source);
    /* The client must not learn the outcome before the record is with the kernel. */
    bool tells = record->verdict != AUDIT_SENT && statement->kind != STATEMENT_ROLLBACK;
    if (tells && !session->unlogged.any)
        session->unlogged = (struct unlogged){.any = true, .from = session->client->out.length};
    if (record->verdict == AUDIT_OK &&
        (call->flags & STATEMENT_WRITES || statement->kind == STATEMENT_COMMIT))
        session->unlogged.committed = true;

    struct cursor sql = source_text(source);
    record->sql = sql.next;
    record->sql_length = sql.left;
    record->tables =
        call->target.script ? source_statement(call->target)->tables : statement->tables;
    record->rows = call->count;
    if (call->ending == WIRE_PORTAL_SUSPENDED)
        record->rows = call->rows - (call->portal ? call->portal->rows : 0);
    record->duration_us = call->started_us ? session->group->now_us - call->started_us : 0;
    add_rewritten(session, source, record);
    struct audit_parameter *parameters = add_parameters(call->portal, record);
    session->host->record(session->context, record);
    free(parameters);
}

void record_call(struct session *session, const struct call *call, enum audit_verdict verdict,
                 const char *sqlstate, const char *reason)
{
    struct audit_statement record = {.verdict = verdict, .sqlstate = sqlstate, .reason = reason};
    write_record(session, call, &record);
}

void record_key_violation(struct session *session, const struct call *call,
                          const struct report *report)
{
    const char *constraint = report->fields[FIELD_CONSTRAINT];
    AUTO_BUF struct buf reason = {0};
    buf_add_text(&reason, "the key is taken");
    if (constraint) {
        buf_add_text(&reason, " in ");
        (void)!encoding_to_utf8(session->encoding, constraint, strlen(constraint), &reason);
    }
    struct audit_statement record = {.verdict = AUDIT_FAILED,
                                     .rule = CLASSIFY_KEY_TAKEN_RULE,
                                     .reason = buf_text(&reason),
                                     .sqlstate = report->fields[FIELD_SQLSTATE]};
    write_record(session, call, &record);
}

void record_refusal(struct session *session, const struct call *call, const struct refusal *refusal)
{
    /* These could not be written either, and would only pile up. */
    if (strcmp(refusal->sqlstate, SQLSTATE_AUDIT_FAILED) == 0)
        return;
    struct audit_statement record = {
        .verdict = refusal->rule[0] ? AUDIT_REFUSED : AUDIT_FAILED,
        .rule = refusal->rule[0] ? refusal->rule : NULL,
        .reason = refusal->reason[0] ? refusal->reason : refusal->message,
        .sqlstate = refusal->sqlstate,
    };
    write_record(session, call, &record);
}
