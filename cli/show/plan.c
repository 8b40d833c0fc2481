#include "cli/show/plan.h"

#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "common/name_list.h"
#include "common/terminal.h"
#include "common/utf8.h"

#define ADDED_COLOR "\033[1;32m"
#define PLAIN_COLOR "\033[0m"

enum {
    CONTEXT_CHARACTERS = 60 /* on each side of the caret */
};

/* A pipe gets exactly what the server would. */
struct style {
    bool for_terminal;
    bool color;
};

static bool add_step(struct buf *out, const struct template *plan, const struct template_step *step,
                     const struct template_values *values, struct style style,
                     struct refusal *refusal)
{
    AUTO_BUF struct buf text = {0};
    for (uint32_t i = 0; i < step->piece_count; i++) {
        const struct piece *piece = &plan->pieces[step->first_piece + i];
        buf_truncate(&text, 0);
        if (!render_piece(plan, piece, values, &text, refusal))
            return false;
        bool highlight = style.color && piece->kind != PIECE_SOURCE;
        buf_add_text(out, highlight ? ADDED_COLOR : "");
        if (style.for_terminal)
            terminal_add_text(out, text.data, text.length);
        else
            buf_add(out, text.data, text.length);
        buf_add_text(out, highlight ? PLAIN_COLOR : "");
    }
    return true;
}

static bool add_statement(struct buf *out, const struct template *plan,
                          const struct template_statement *statement, struct template_values values,
                          struct style style, struct refusal *refusal)
{
    values.prepared_name = statement->name;
    for (uint32_t i = 0; i < statement->step_count; i++) {
        buf_add_text(out, i ? ";\n" : "");
        if (!add_step(out, plan, &statement->steps[i], &values, style, refusal))
            return false;
    }
    return true;
}

static void add_field(struct buf *out, const char *label, const char *text)
{
    if (!text[0])
        return;
    buf_add_text(out, label);
    terminal_add_text(out, text, strlen(text));
    buf_add_byte(out, '\n');
}

static size_t line_of(const char *sql, size_t offset, size_t *line_start)
{
    size_t line = 1;
    *line_start = 0;
    for (size_t at = 0; at < offset; at++) {
        if (sql[at] == '\n') {
            line++;
            *line_start = at + 1;
        }
    }
    return line;
}

static void add_caret(struct buf *out, const char *sql, size_t length, size_t offset)
{
    size_t start;
    AUTO_BUF struct buf lead = {0};
    buf_printf(&lead, "LINE %zu: ", line_of(sql, offset, &start));
    size_t column = utf8_count(sql + start, offset - start);
    if (column > CONTEXT_CHARACTERS) {
        start += utf8_offset(sql + start, offset - start, column - CONTEXT_CHARACTERS);
        buf_add_text(&lead, "...");
    }
    terminal_add_text(&lead, sql + start, offset - start);

    size_t rest = strcspn(sql + offset, "\r\n");
    size_t shown = utf8_offset(sql + offset, rest < length - offset ? rest : length - offset,
                               CONTEXT_CHARACTERS);
    buf_add(out, lead.data, lead.length);
    terminal_add_text(out, sql + offset, shown);
    buf_add_text(out, shown < rest ? "...\n" : "\n");
    for (size_t at = 0; at < lead.length; at++)
        if ((lead.data[at] & 0xC0) != 0x80)
            buf_add_byte(out, lead.data[at] == '\t' ? '\t' : ' ');
    buf_add_text(out, "^\n");
}

static bool has_position(const struct refusal *refusal, size_t sql_length)
{
    return refusal->offset >= 0 && (size_t)refusal->offset <= sql_length;
}

static bool show_refusal(const struct refusal *refusal, const char *sql, size_t length)
{
    AUTO_BUF struct buf out = {0};
    add_field(&out, "REFUSED:  ", refusal->message);
    if (has_position(refusal, length))
        add_caret(&out, sql, length, (size_t)refusal->offset);
    add_field(&out, "HINT:  ", refusal->hint);
    add_field(&out, "REASON (not told to the client):  ", refusal->reason);
    AUTO_FREE char *rule = xasprintf("%s (SQLSTATE %s)", refusal->rule, refusal->sqlstate);
    add_field(&out, "RULE:  ", rule);
    fflush(stdout);
    fputs(out.data, stderr);
    return false;
}

bool show_plan(const struct template *plan, const struct template_values *values, size_t sql_length)
{
    const struct style style = {isatty(STDOUT_FILENO), terminal_has_color(stdout)};
    for (size_t i = 0; i < plan->statement_count; i++) {
        AUTO_BUF struct buf out = {0};
        struct refusal refusal;
        if (!add_statement(&out, plan, &plan->statements[i], *values, style, &refusal))
            return show_refusal(&refusal, values->sql, sql_length);
        printf("%s;\n", buf_text(&out));
    }
    return !plan->refusal || show_refusal(plan->refusal, values->sql, sql_length);
}

/* Null for an empty text. A message cut at its limit can end inside a character. */
static json_t *json_of_field(const char *text)
{
    return text[0] ? json_stringn(text, utf8_valid_prefix(text, strlen(text))) : json_null();
}

static json_t *json_of_refusal(const struct refusal *refusal, const char *sql, size_t length)
{
    json_t *position = has_position(refusal, length)
                           ? json_integer((json_int_t)utf8_count(sql, (size_t)refusal->offset) + 1)
                           : json_null();
    return json_pack("{so so so so so so}", "sqlstate", json_of_field(refusal->sqlstate), "rule",
                     json_of_field(refusal->rule), "message", json_of_field(refusal->message),
                     "hint", json_of_field(refusal->hint), "reason", json_of_field(refusal->reason),
                     "position", position);
}

static json_t *json_of_statement(const struct template_statement *statement, const char *sql,
                                 const struct buf *rewritten)
{
    json_t *tables = json_array();
    for (const char *at = statement->tables; *at; at = name_list_rest(at)) {
        json_array_append_new(tables, json_sprintf("%s.%s", at, name_list_name(at)));
    }
    return json_pack("{ss% ss so sb}", "sql", sql + statement->source_start,
                     (size_t)(statement->source_end - statement->source_start), "rewritten",
                     buf_text(rewritten), "tables", tables, "writes",
                     (statement->flags & STATEMENT_WRITES) != 0);
}

bool show_plan_as_json(const struct template *plan, const struct template_values *values,
                       size_t sql_length)
{
    json_t *statements = json_array();
    const struct refusal *refusal = plan->refusal;
    struct refusal of_tenant;
    for (size_t i = 0; i < plan->statement_count && refusal != &of_tenant; i++) {
        const struct template_statement *statement = &plan->statements[i];
        AUTO_BUF struct buf text = {0};
        if (add_statement(&text, plan, statement, *values, (struct style){0}, &of_tenant))
            json_array_append_new(statements, json_of_statement(statement, values->sql, &text));
        else
            refusal = &of_tenant;
    }
    json_auto_t *report =
        json_pack("{so so?}", "statements", statements, "refusal",
                  refusal ? json_of_refusal(refusal, values->sql, sql_length) : NULL);
    json_dumpf(report, stdout, JSON_COMPACT);
    putchar('\n');
    return !refusal;
}
