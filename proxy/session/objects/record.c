/* A statement's audit record. */
#include <stdlib.h>

#include "audit/classify.h"
#include "proxy/session/objects/objects.h"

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

/* The template's steps as they were sent, but with the client's names for prepared statements. */
static void add_rewritten(struct frontend *frontend, struct statement_ref ref,
                          struct audit_statement *record)
{
    const struct template_statement *statement = ref_statement(ref);
    if (!ref.query || !statement->step_count)
        return;
    const struct template *template = ref.query->template;
    struct template_values values = query_text_values(frontend, ref.query, statement->name);
    values.detail = SHOWN_BY_NAME;
    struct buf *text = &frontend->group->rewritten;
    struct buf *spans = &frontend->group->spans;
    buf_truncate(text, 0);
    buf_truncate(spans, 0);
    for (size_t i = 0; i < statement->step_count; i++) {
        if (i) {
            buf_add_text(text, "; ");
            add_span(spans, text->length - 2, text->length);
        }
        const struct piece *piece = &template->pieces[statement->steps[i].first_piece];
        for (size_t left = statement->steps[i].piece_count; left; left--, piece++) {
            size_t start = text->length;
            struct refusal ignored;
            if (!render_piece(template, piece, &values, text, &ignored))
                return;
            if (piece->kind != PIECE_SOURCE && piece->kind != PIECE_PREPARED_NAME)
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

static void write_record(struct frontend *frontend, const struct execution *execution,
                         struct audit_statement *record)
{
    struct statement_ref ref = execution->ref.query ? execution->ref : execution->target;
    const struct template_statement *statement = ref_statement(ref);
    /* The client must not learn the outcome before the record is with the kernel, if it ran. */
    bool tells = record->verdict != AUDIT_SENT && statement->kind != STATEMENT_ROLLBACK &&
                 !(record->sqlstate && strcmp(record->sqlstate, SQLSTATE_AUDIT_FAILED) == 0);
    if (tells && !frontend->unlogged.any)
        frontend->unlogged = (struct unlogged){.any = true, .from = frontend->client->out.length};
    if (record->verdict == AUDIT_OK &&
        (execution->flags & STATEMENT_WRITES || statement->kind == STATEMENT_COMMIT))
        frontend->unlogged.committed = true;

    struct cursor sql = ref_text(ref);
    record->was_announced = execution->announced;
    record->sql = sql.next;
    record->sql_length = sql.left;
    record->tables =
        execution->target.query ? ref_statement(execution->target)->tables : statement->tables;
    record->rows = execution->count;
    if (execution->ending == WIRE_PORTAL_SUSPENDED)
        record->rows = execution->rows - (execution->portal ? execution->portal->rows : 0);
    record->duration_us =
        execution->started_us ? frontend->group->now_us - execution->started_us : 0;
    add_rewritten(frontend, ref, record);
    struct audit_parameter *parameters = add_parameters(execution->portal, record);
    frontend->host->record(frontend->context, record);
    free(parameters);
}

void record_execution(struct frontend *frontend, const struct execution *execution,
                      enum audit_verdict verdict, const char *sqlstate, const char *reason)
{
    struct audit_statement record = {.verdict = verdict, .sqlstate = sqlstate, .reason = reason};
    write_record(frontend, execution, &record);
}

void record_key_violation(struct frontend *frontend, const struct execution *execution,
                          const struct wire_report *report)
{
    const char *constraint = report->fields[FIELD_CONSTRAINT];
    AUTO_BUF struct buf reason = {0};
    buf_add_text(&reason, "the key is taken");
    if (constraint) {
        buf_add_text(&reason, " in ");
        (void)!encoding_to_utf8(frontend->encoding, constraint, strlen(constraint), &reason);
    }
    struct audit_statement record = {.verdict = AUDIT_FAILED,
                                     .rule = CLASSIFY_KEY_TAKEN_RULE,
                                     .reason = buf_text(&reason),
                                     .sqlstate = report->fields[FIELD_SQLSTATE]};
    write_record(frontend, execution, &record);
}

void record_refusal(struct frontend *frontend, const struct execution *execution,
                    const struct refusal *refusal)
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
    write_record(frontend, execution, &record);
}
