#include "parser/newer.h"

#include <pg_query.h>
#include <string.h>

bool newer_is_number(const struct parsed *parsed, const struct token *token)
{
    if (token->kind != TOKEN(ICONST) && token->kind != TOKEN(FCONST))
        return false;
    for (uint32_t at = token->start; at < token->end; at++) {
        if (strchr("_xXoObB", parsed->sql[at]))
            return true;
    }
    return false;
}

#if PG_VERSION_NUM >= 170000

#define DESCRIPTOR(name) (&pg_query__##name##__descriptor)

static const struct {
    const ProtobufCMessageDescriptor *descriptor;
    const char *keyword;
    int since;
    enum newer_result result;
} forms[] = {
    {DESCRIPTOR(json_array_agg), "json_arrayagg", 160000, NEWER_GIVES_JSON_OR_JSONB},
    {DESCRIPTOR(json_array_constructor), "json_array", 160000, NEWER_GIVES_JSON_OR_JSONB},
    {DESCRIPTOR(json_array_query_constructor), "json_array", 160000, NEWER_GIVES_JSON_OR_JSONB},
    {DESCRIPTOR(json_is_predicate), NULL, 160000, NEWER_GIVES_BOOL},
    {DESCRIPTOR(json_object_agg), "json_objectagg", 160000, NEWER_GIVES_JSON_OR_JSONB},
    {DESCRIPTOR(json_object_constructor), "json_object", 160000, NEWER_GIVES_JSON_OR_JSONB},
    {DESCRIPTOR(json_parse_expr), "json", 170000, NEWER_GIVES_JSON},
    {DESCRIPTOR(json_scalar_expr), "json_scalar", 170000, NEWER_GIVES_JSON},
    {DESCRIPTOR(json_serialize_expr), "json_serialize", 170000, NEWER_GIVES_TEXT},
    {DESCRIPTOR(json_table), "json_table", 170000, NEWER_GIVES_TABLE},
    {DESCRIPTOR(merge_support_func), "merge_action", 170000, NEWER_GIVES_TEXT},
};

static bool query_function(const PgQuery__JsonFuncExpr *node, struct newer_form *form)
{
    switch (node->op) {
    case PG_QUERY__JSON_EXPR_OP__JSON_EXISTS_OP:
        *form = (struct newer_form){.keyword = "json_exists", .result = NEWER_GIVES_BOOL};
        break;
    case PG_QUERY__JSON_EXPR_OP__JSON_QUERY_OP:
        *form = (struct newer_form){.keyword = "json_query", .result = NEWER_GIVES_JSONB};
        break;
    case PG_QUERY__JSON_EXPR_OP__JSON_VALUE_OP:
        *form = (struct newer_form){.keyword = "json_value", .result = NEWER_GIVES_TEXT};
        break;
    default:
        return false;
    }
    form->since = 170000;
    form->location = node->location;
    return true;
}

static const PgQuery__JsonAggConstructor *aggregate_in(const Message *message)
{
    if (MESSAGE_IS(message, json_array_agg))
        return ((const PgQuery__JsonArrayAgg *)message)->constructor;
    if (MESSAGE_IS(message, json_object_agg))
        return ((const PgQuery__JsonObjectAgg *)message)->constructor;
    return NULL;
}

bool newer_form_of(const Message *message, struct newer_form *form)
{
    if (MESSAGE_IS(message, json_func_expr))
        return query_function((const PgQuery__JsonFuncExpr *)message, form);
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (message->descriptor != forms[i].descriptor)
            continue;
        const PgQuery__JsonAggConstructor *aggregate = aggregate_in(message);
        *form = (struct newer_form){
            forms[i].keyword, forms[i].since, forms[i].result, .is_aggregate = aggregate != NULL,
            .location = tree_location(aggregate ? &aggregate->base : message)};
        return true;
    }
    return false;
}

bool newer_is_part(const Message *message)
{
    return MESSAGE_IS(message, json_agg_constructor) || MESSAGE_IS(message, json_argument) ||
           MESSAGE_IS(message, json_behavior) || MESSAGE_IS(message, json_format) ||
           MESSAGE_IS(message, json_key_value) || MESSAGE_IS(message, json_output) ||
           MESSAGE_IS(message, json_returning) || MESSAGE_IS(message, json_table_column) ||
           MESSAGE_IS(message, json_table_path_spec) || MESSAGE_IS(message, json_value_expr);
}

bool newer_table_of(const Message *message, struct newer_table *table)
{
    if (MESSAGE_IS(message, json_table)) {
        const PgQuery__JsonTable *node = (const PgQuery__JsonTable *)message;
        *table = (struct newer_table){node->columns, node->n_columns, node->alias};
        return true;
    }
    if (!MESSAGE_IS(message, json_table_column))
        return false;
    const PgQuery__JsonTableColumn *node = (const PgQuery__JsonTableColumn *)message;
    *table = (struct newer_table){node->columns, node->n_columns, NULL};
    return node->coltype == PG_QUERY__JSON_TABLE_COLUMN_TYPE__JTC_NESTED;
}

bool newer_column_of(const Message *message, struct newer_column *column)
{
    if (!MESSAGE_IS(message, json_table_column))
        return false;
    const PgQuery__JsonTableColumn *node = (const PgQuery__JsonTableColumn *)message;
    *column = (struct newer_column){node->name, node->type_name};
    return node->coltype != PG_QUERY__JSON_TABLE_COLUMN_TYPE__JTC_NESTED;
}

bool newer_is_format_clause(int kind, int next_kind)
{
    return kind == TOKEN(FORMAT) && next_kind == TOKEN(JSON);
}

#else

bool newer_form_of(const Message *message, struct newer_form *form)
{
    (void)message;
    (void)form;
    return false;
}

bool newer_is_part(const Message *message)
{
    (void)message;
    return false;
}

bool newer_table_of(const Message *message, struct newer_table *table)
{
    (void)message;
    (void)table;
    return false;
}

bool newer_column_of(const Message *message, struct newer_column *column)
{
    (void)message;
    (void)column;
    return false;
}

bool newer_is_format_clause(int kind, int next_kind)
{
    (void)kind;
    (void)next_kind;
    return false;
}

#endif
