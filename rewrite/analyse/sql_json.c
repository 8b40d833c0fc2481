#include "rewrite/analyse/sql_json.h"

#include "rewrite/analyse/calls.h"
#include "rewrite/analyse/casts.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/query.h"
#include "rewrite/text/layout.h"

enum {
    JSON_CONVERSION_SINCE = 170000,
    TYPE_BY_ARGUMENTS = 0 /* json or jsonb */
};

struct form {
    const ProtobufCMessageDescriptor *descriptor;
    const char *column_name;
    oid type; /* without RETURNING */
};

#define DESCRIPTOR(name) (&pg_query__##name##__descriptor)

static const struct form forms[] = {
    {DESCRIPTOR(json_array_agg), "json_arrayagg", TYPE_BY_ARGUMENTS},
    {DESCRIPTOR(json_array_constructor), "json_array", TYPE_BY_ARGUMENTS},
    {DESCRIPTOR(json_array_query_constructor), "json_array", TYPE_BY_ARGUMENTS},
    {DESCRIPTOR(json_is_predicate), NULL, TYPE_BOOL},
    {DESCRIPTOR(json_object_agg), "json_objectagg", TYPE_BY_ARGUMENTS},
    {DESCRIPTOR(json_object_constructor), "json_object", TYPE_BY_ARGUMENTS},
    {DESCRIPTOR(json_parse_expr), "json", TYPE_JSON},
    {DESCRIPTOR(json_scalar_expr), "json_scalar", TYPE_JSON},
    {DESCRIPTOR(json_serialize_expr), "json_serialize", TYPE_TEXT},
    {DESCRIPTOR(merge_support_func), "merge_action", TYPE_TEXT},
};

static const struct form query_functions[] = {
    [PG_QUERY__JSON_EXPR_OP__JSON_EXISTS_OP] = {DESCRIPTOR(json_func_expr), "json_exists",
                                                TYPE_BOOL},
    [PG_QUERY__JSON_EXPR_OP__JSON_QUERY_OP] = {DESCRIPTOR(json_func_expr), "json_query",
                                               TYPE_JSONB},
    [PG_QUERY__JSON_EXPR_OP__JSON_VALUE_OP] = {DESCRIPTOR(json_func_expr), "json_value", TYPE_TEXT},
};

static const struct form *form_of(const Message *message)
{
    if (MESSAGE_IS(message, json_func_expr)) {
        size_t op = ((const PgQuery__JsonFuncExpr *)message)->op;
        return op < COUNT_OF(query_functions) && query_functions[op].descriptor
                   ? &query_functions[op]
                   : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (message->descriptor == forms[i].descriptor)
            return &forms[i];
    }
    return NULL;
}

/* A piece of a form that only holds others: a key and its value, PASSING, ON ERROR and so on. */
static bool holds_parts(const Message *message)
{
    return MESSAGE_IS(message, json_agg_constructor) || MESSAGE_IS(message, json_argument) ||
           MESSAGE_IS(message, json_behavior) || MESSAGE_IS(message, json_format) ||
           MESSAGE_IS(message, json_key_value) || MESSAGE_IS(message, json_output) ||
           MESSAGE_IS(message, json_returning) || MESSAGE_IS(message, json_table_column) ||
           MESSAGE_IS(message, json_table_path_spec) || MESSAGE_IS(message, json_value_expr);
}

/* What the parts of one form add up to. */
struct parts {
    struct level *level;
    const Message *form;
    struct value whole;
    bool has_window;
    bool has_returning;
    oid returning;
};

/* JSON_ARRAY(SELECT …), which the server runs as a subquery that aggregates. */
static struct value rows_of(const struct parts *parts, const PgQuery__SelectStmt *select)
{
    struct text *text = parts->level->text;
    size_t open = token_at(text, tree_location(parts->form)) + 1;
    struct query query = query_select(level_new(text, parts->level), select, open);
    struct value value = {.traits = TRAIT_SUBQUERY | TRAIT_UNSTEADY};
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
    if (!message || (MESSAGE_IS(parts->form, json_table) &&
                     (MESSAGE_IS(message, alias) || MESSAGE_IS(message, type_name))))
        return;
    if (holds_parts(message)) {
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

static struct parts analyse_parts(struct level *level, const Message *form)
{
    struct parts parts = {.level = level, .form = form};
    tree_each_child(form, add_part, &parts);
    /* The planner gives a constructor and IS JSON no cost, and folds none of the forms. */
    parts.whole.traits |= TRAIT_VARIES | TRAIT_COSTLESS;
    parts.whole.traits &= ~(unsigned)TRAIT_NAMES_OBJECTS;
    value_may_fail(&parts.whole);
    return parts;
}

bool sql_json_expression(struct level *level, const Message *message, struct value *value)
{
    struct analysis *analysis = level->text->analysis;
    const struct form *form = form_of(message);
    if (!form)
        return false;
    /* PostgreSQL 16 has the keyword, for IS JSON, and yet takes json(a) for a call. */
    if (MESSAGE_IS(message, json_parse_expr) &&
        analysis->catalog->server_version < JSON_CONVERSION_SINCE)
        refusal_hint(refuse(level->text, tree_location(message), SQLSTATE_NOT_SUPPORTED,
                            "newer-syntax", "json() needs PostgreSQL %d",
                            JSON_CONVERSION_SINCE / 10000),
                     "Write a cast. To call a function of this name, put it in double quotes.");

    struct parts parts = analyse_parts(level, message);
    *value = parts.whole;
    value_set_type(analysis, value, parts.has_returning ? parts.returning : form->type, -1);
    if (MESSAGE_IS(message, json_array_agg) || MESSAGE_IS(message, json_object_agg)) {
        value->traits |= TRAIT_IN_PLACE;
        level->effect.traits |= TRAIT_UNSTEADY;
        calls_note_aggregate(level, value, parts.has_window);
    }
    return true;
}

const char *sql_json_column_name(const Node *node)
{
    const Message *message = node ? tree_unwrap(&node->base) : NULL;
    const struct form *form = message ? form_of(message) : NULL;
    return form ? form->column_name : NULL;
}

/* The server puts a clause's own columns before those of the NESTED clauses among them. */
static void add_columns(struct level *level, Node *const *nodes, size_t count, struct outputs *out)
{
    struct analysis *analysis = level->text->analysis;
    for (size_t i = 0; i < count; i++) {
        const PgQuery__JsonTableColumn *column = nodes[i]->json_table_column;
        if (column->coltype == PG_QUERY__JSON_TABLE_COLUMN_TYPE__JTC_NESTED)
            continue;
        /* Only FOR ORDINALITY has no type. */
        oid type = column->type_name ? casts_named_type(level, column->type_name) : TYPE_INT4;
        struct output output = {.name = column->name};
        value_set_type(analysis, &output.value, type, -1);
        LIST_ADD(analysis->arena, *out, output);
    }
    for (size_t i = 0; i < count; i++) {
        const PgQuery__JsonTableColumn *column = nodes[i]->json_table_column;
        add_columns(level, column->columns, column->n_columns, out);
    }
}

struct value sql_json_table(struct level *level, const PgQuery__JsonTable *table,
                            struct outputs *columns)
{
    struct value arguments = analyse_parts(level, &table->base).whole;
    add_columns(level, table->columns, table->n_columns, columns);
    return arguments;
}
