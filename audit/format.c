#include "audit/format.h"

#include <string.h>

#include "audit/json.h"
#include "audit/sql/abridge.h"
#include "audit/sql/redact.h"
#include "common/name_list.h"
#include "state/base64url.h"

enum {
    LONGEST_PLAIN_SQL = 8 * 1024
};

const char *const audit_verdict_names[AUDIT_REFUSED + 1] = {
    [AUDIT_SENT] = "sent",
    [AUDIT_OK] = "ok",
    [AUDIT_FAILED] = "failed",
    [AUDIT_REFUSED] = "refused",
};

static void add_if_given(struct buf *out, const char *key, const char *text)
{
    if (text && *text)
        json_member_text(out, key, text);
}

static void add_spans(struct buf *out, const struct audit_span *spans, size_t count)
{
    if (!count)
        return;
    BUF_ADD_LITERAL(out, ",\"added\":[[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            BUF_ADD_LITERAL(out, "],[");
        json_add_integer(out, spans[i].offset);
        buf_add_byte(out, ',');
        json_add_integer(out, spans[i].length);
    }
    BUF_ADD_LITERAL(out, "]]");
}

static void add_tables(struct buf *out, const char *list)
{
    if (!list || !*list)
        return;
    BUF_ADD_LITERAL(out, ",\"tables\":[");
    for (; *list; list = name_list_rest(list)) {
        json_next_item(out);
        buf_add_byte(out, '"');
        json_add_escaped(out, list, strlen(list));
        buf_add_byte(out, '.');
        json_add_escaped(out, name_list_name(list), strlen(name_list_name(list)));
        buf_add_byte(out, '"');
    }
    buf_add_byte(out, ']');
}

static void add_parameter(struct buf *out, const struct audit_parameter *parameter)
{
    json_next_item(out);
    if (!parameter->bytes) {
        BUF_ADD_LITERAL(out, "null");
    } else if (!parameter->binary) {
        json_add_string(out, parameter->bytes, parameter->length);
    } else {
        BUF_ADD_LITERAL(out, "{\"hex\":\"");
        buf_add_hex(out, parameter->bytes, parameter->length);
        BUF_ADD_LITERAL(out, "\"}");
    }
}

static void add_rewritten(const struct audit_statement *statement, struct buf *out)
{
    if (statement->rewritten)
        json_member_bytes(out, "rewritten", statement->rewritten, statement->rewritten_length);
    else
        BUF_ADD_LITERAL(out, ",\"rewritten\":null");
    add_spans(out, statement->added, statement->added_count);
}

/* The client's text is kept whole, or padding could hide what a statement did; but only once. */
static void add_long_sql(const struct audit_statement *statement, struct buf *out)
{
    size_t start = out->length;
    if (!statement->was_announced) {
        json_member_bytes(out, "sql", statement->sql, statement->sql_length);
        if (out->length - start <= statement->sql_length + statement->sql_length / 2)
            return;
        buf_truncate(out, start); /* an escape takes up to six bytes for one */
    }
    AUTO_BUF struct buf text = {0};
    abridge_text(statement->sql, statement->sql_length, &text);
    json_member_bytes(out, "sql", text.data, text.length);
    if (statement->was_announced)
        return;
    BUF_ADD_LITERAL(out, ",\"sql_base64url\":\"");
    char *room = buf_reserve(out, statement->sql_length / 3 * 4 + 5);
    buf_commit(out, base64url_encode(room, statement->sql, statement->sql_length));
    buf_add_byte(out, '"');
}

static void add_texts(const struct audit_statement *statement, struct buf *out)
{
    add_if_given(out, "reason", statement->reason);
    if (statement->sql_length <= LONGEST_PLAIN_SQL) {
        json_member_bytes(out, "sql", statement->sql ? statement->sql : "", statement->sql_length);
        add_rewritten(statement, out);
        return;
    }
    json_member_flag(out, "abridged", true);
    add_long_sql(statement, out);
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf spans = {0};
    if (statement->rewritten)
        abridge_rewritten(statement, &text, &spans);
    add_rewritten(
        &(struct audit_statement){.rewritten = text.data,
                                  .rewritten_length = text.length,
                                  .added = (const struct audit_span *)(const void *)spans.data,
                                  .added_count = spans.length / sizeof(struct audit_span)},
        out);
}

static void add_redacted_texts(const struct audit_statement *statement, struct buf *out)
{
    struct audit_statement redacted = *statement;
    AUTO_BUF struct buf sql = {0};
    redact_sql(statement->sql, statement->sql_length, NULL, 0, &sql);
    redacted.sql = buf_text(&sql);
    redacted.sql_length = sql.length;

    AUTO_BUF struct buf rewritten = {0};
    AUTO_FREE struct audit_span *spans = xcalloc(statement->added_count + 1, sizeof *spans);
    for (size_t i = 0; i < statement->added_count; i++)
        spans[i] = statement->added[i];
    redact_sql(statement->rewritten, statement->rewritten_length, spans, statement->added_count,
               &rewritten);
    redacted.rewritten = statement->rewritten ? buf_text(&rewritten) : NULL;
    redacted.rewritten_length = rewritten.length;
    redacted.added = spans;

    /* A server's message can hold stored values in any form, so only the SQLSTATE is kept. */
    AUTO_BUF struct buf reason = {0};
    if (statement->reason && statement->verdict == AUDIT_REFUSED)
        redact_reason(statement->reason, statement->sql, statement->sql_length, &sql, &reason);
    redacted.reason = reason.data;

    json_member_flag(out, "redacted", true);
    add_texts(&redacted, out);
}

void format_statement(const struct audit_statement *statement, const struct audit_options *options,
                      struct buf *out)
{
    add_if_given(out, "token", statement->token);
    add_if_given(out, "sub", statement->subject);
    add_if_given(out, "run", statement->run);
    add_if_given(out, "client", statement->client);
    json_member_text(out, "verdict", audit_verdict_names[statement->verdict]);
    add_if_given(out, "rule", statement->rule);
    add_if_given(out, "sqlstate", statement->sqlstate);
    if (statement->verdict != AUDIT_SENT) {
        if (statement->rows >= 0)
            json_member_integer(out, "rows", statement->rows);
        json_member_integer(out, "duration_us", statement->duration_us);
    }
    add_tables(out, statement->tables);
    if (options->redact_literals)
        add_redacted_texts(statement, out);
    else
        add_texts(statement, out);

    if (options->log_parameters && statement->parameter_count) {
        BUF_ADD_LITERAL(out, ",\"parameters\":[");
        for (size_t i = 0; i < statement->parameter_count; i++)
            add_parameter(out, &statement->parameters[i]);
        buf_add_byte(out, ']');
    }
}

/* A run's arguments often hold SQL, and a URL's query holds values. */
static void add_redacted_field(const struct audit_field *field, struct buf *out)
{
    const char *marks = strcmp(field->key, "command") == 0 ? " "
                        : strcmp(field->key, "url") == 0   ? "?"
                                                           : "";
    const char *cut = field->text ? strpbrk(field->text, marks) : NULL;
    AUTO_FREE char *kept =
        cut ? xasprintf("%.*s...", (int)(cut + 1 - field->text), field->text) : NULL;
    json_member_text(out, field->key, kept ? kept : field->text);
}

void format_fields(const struct audit_field *fields, size_t count, bool redact, struct buf *out)
{
    for (const struct audit_field *field = fields; count--; field++) {
        switch (field->type) {
        case AUDIT_FIELD_TEXT:
            if (redact)
                add_redacted_field(field, out);
            else
                json_member_text(out, field->key, field->text);
            break;
        case AUDIT_FIELD_BYTES:
            json_member_bytes(out, field->key, field->text, (size_t)field->number);
            break;
        case AUDIT_FIELD_NUMBER:
            json_member_integer(out, field->key, field->number);
            break;
        case AUDIT_FIELD_FLAG:
            json_member_flag(out, field->key, field->number);
            break;
        }
    }
}
