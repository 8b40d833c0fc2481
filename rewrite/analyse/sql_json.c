#include "rewrite/analyse/sql_json.h"

#include <string.h>

#include "parser/newer.h"
#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/query.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

enum {
    NEWER_NUMBERS_SINCE = 160000
};

static void require_server(const struct text *text, const struct newer_form *form)
{
    int server = text->analysis->catalog->server_version;
    if (server >= form->since)
        return;
    struct refusal *refusal =
        refuse(text, form->location, SQLSTATE_NOT_SUPPORTED, "newer-syntax",
               "%s needs PostgreSQL %d, and the server is PostgreSQL %d",
               form->keyword ? sql_printf(text->analysis, "%s()", form->keyword) : "IS JSON",
               form->since / 10000, server / 10000);
    if (form->keyword)
        refusal_hint(refusal, "Use the older JSON functions and operators. To call a function of "
                              "this name, put the name in double quotes.");
}

/* What the parts of one form add up to. */
struct parts {
    struct level *level;
    const struct newer_form *form;
    struct value whole;
    bool in_table;
    bool has_window;
    bool has_returning;
    oid returning;
};

/* JSON_ARRAY(SELECT …), which the server runs as a subquery that aggregates. */
static struct value rows_of(const struct parts *parts, const PgQuery__SelectStmt *select)
{
    struct text *text = parts->level->text;
    size_t open = token_at(text, parts->form->location) + 1;
    struct query query = query_select(level_new(text, parts->level), select, open);
    struct value value = {.traits = TRAIT_SUBQUERY};
    value_absorb(text->analysis, &value, &query.effect);
    return value;
}

static void add_part(const Message *child, void *context)
{
    struct parts *parts = context;
    struct level *level = parts->level;
    const Message *message = tree_unwrap(child);
    struct value part = {0};
    /* JSON_TABLE's alias and types are read with its columns. */
    if (!message ||
        (parts->in_table && (MESSAGE_IS(message, alias) || MESSAGE_IS(message, type_name))))
        return;
    if (newer_is_part(message)) {
        tree_each_child(message, add_part, parts);
    } else if (MESSAGE_IS(message, type_name)) {
        parts->has_returning = true;
        parts->returning = casts_named_type(level, (const PgQuery__TypeName *)message);
    } else if (MESSAGE_IS(message, window_def)) {
        parts->has_window = true;
        part = calls_window(level, (const PgQuery__WindowDef *)message);
    } else if (MESSAGE_IS(message, select_stmt)) {
        part = rows_of(parts, (const PgQuery__SelectStmt *)message);
    } else if (MESSAGE_IS(child, node)) {
        part = expression(level, (const Node *)child);
    } else {
        refuse_not_understood(level->text, "an unknown part of SQL/JSON");
    }
    value_absorb(level->text->analysis, &parts->whole, &part);
}

static void analyse_parts(struct parts *parts, const Message *message)
{
    require_server(parts->level->text, parts->form);
    tree_each_child(message, add_part, parts);
    /* The planner gives a constructor and IS JSON no cost, and folds none of the forms. */
    parts->whole.traits |= TRAIT_VARIES | TRAIT_COSTLESS;
    parts->whole.traits &= ~(unsigned)TRAIT_NAMES_OBJECTS;
    value_may_fail(&parts->whole);
}

bool sql_json_expression(struct level *level, const Message *message, struct value *value)
{
    static const oid types[] = {
        [NEWER_GIVES_BOOL] = TYPE_BOOL,  [NEWER_GIVES_TEXT] = TYPE_TEXT,
        [NEWER_GIVES_JSON] = TYPE_JSON,  [NEWER_GIVES_JSONB] = TYPE_JSONB,
        [NEWER_GIVES_JSON_OR_JSONB] = 0,
    };
    struct newer_form form;
    if (!newer_form_of(message, &form) || form.result == NEWER_GIVES_TABLE)
        return false;
    struct parts parts = {.level = level, .form = &form};
    analyse_parts(&parts, message);
    *value = parts.whole;
    value_set_type(level->text->analysis, value,
                   parts.has_returning ? parts.returning : types[form.result], -1);
    if (form.is_aggregate) {
        value->traits |= TRAIT_IN_PLACE;
        calls_note_aggregate(level, value, parts.has_window);
    }
    return true;
}

/* The server puts a clause's own columns before those of the NESTED clauses among them. */
static void add_columns(struct level *level, const struct newer_table *table, struct outputs *out)
{
    struct analysis *analysis = level->text->analysis;
    for (size_t i = 0; i < table->column_count; i++) {
        struct newer_column column;
        if (!newer_column_of(tree_unwrap(&table->columns[i]->base), &column))
            continue;
        struct output output = {.name = column.name};
        value_set_type(analysis, &output.value,
                       column.type ? casts_named_type(level, column.type) : TYPE_INT4, -1);
        LIST_ADD(analysis->arena, *out, output);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        struct newer_table nested;
        if (newer_table_of(tree_unwrap(&table->columns[i]->base), &nested))
            add_columns(level, &nested, out);
    }
}

bool sql_json_table(struct level *level, const Message *message, struct json_table *table)
{
    struct newer_form form;
    struct newer_table node;
    if (!newer_form_of(message, &form) || !newer_table_of(message, &node))
        return false;
    struct parts parts = {.level = level, .form = &form, .in_table = true};
    analyse_parts(&parts, message);
    *table = (struct json_table){.arguments = parts.whole, .alias = node.alias};
    add_columns(level, &node, &table->columns);
    return true;
}

void sql_json_qualify_call(struct text *text, const PgQuery__FuncCall *call)
{
    struct qualified_name name = qualified_name_of(call->funcname, call->n_funcname);
    if (!name.schema || strcmp(name.name, "json_object") != 0)
        return;
    size_t at = token_at(text, call->location);
    if (token_kind(text, at + 1) == '(')
        FACT(text, FUNCTION_SCHEMA, range_at(at), .name = "pg_catalog");
}

void newer_check_numbers(const struct text *text)
{
    if (text->analysis->catalog->server_version >= NEWER_NUMBERS_SINCE)
        return;
    for (size_t at = text->range.first; at < text->range.end; at++) {
        if (newer_is_number(text->parsed, &text->parsed->tokens[at]))
            refusal_hint(refuse(text, token_offset(text, at), SQLSTATE_SYNTAX, "newer-syntax",
                                "this way of writing a number needs PostgreSQL %d",
                                NEWER_NUMBERS_SINCE / 10000),
                         "Write it in decimal, without underscores.");
    }
}
