#include "rewrite/model/indexed.h"

#include <string.h>

#include "rewrite/text/literals.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"

struct match {
    const struct text *text;
    const struct item *item;  /* whose columns the client's expression names */
    const struct item *table; /* that has the index: the same, or one inside it */
};

static bool same_names(Node *const *left, size_t left_count, Node *const *right, size_t right_count)
{
    return strcmp(qualified_name_of(left, left_count).name,
                  qualified_name_of(right, right_count).name) == 0;
}

static bool same_expression(const struct match *match, const Node *client, const Node *index);

static bool same_list(const struct match *match, Node *const *client, size_t count,
                      Node *const *index, size_t index_count)
{
    for (size_t i = 0; count == index_count && i < count; i++) {
        if (!same_expression(match, client[i], index[i]))
            return false;
    }
    return count == index_count;
}

static const struct value *column_of(const struct match *match, const PgQuery__ColumnRef *name)
{
    const char *last = tree_string(name->fields[name->n_fields - 1]);
    const struct output *output = last ? outputs_find(match->item->columns, last) : NULL;
    const struct value *value = output ? value_source(&output->value) : NULL;
    return value && value->column && value->item == match->table ? value : NULL;
}

static bool is_varchar(const struct match *match, const Node *node)
{
    if (NODE_IS(node, COALESCE_EXPR))
        return is_varchar(match, node->coalesce_expr->args[0]);
    const struct value *column =
        NODE_IS(node, COLUMN_REF) ? column_of(match, node->column_ref) : NULL;
    return column && column->type == TYPE_VARCHAR;
}

static bool same_cast(const struct match *match, const Node *client, const PgQuery__TypeCast *index)
{
    const PgQuery__TypeName *wanted = index->type_name;
    if (NODE_IS(client, TYPE_CAST)) {
        const PgQuery__TypeName *given = client->type_cast->type_name;
        return same_names(given->names, given->n_names, wanted->names, wanted->n_names) &&
               given->n_array_bounds == wanted->n_array_bounds &&
               same_list(match, given->typmods, given->n_typmods, wanted->typmods,
                         wanted->n_typmods) &&
               same_expression(match, client->type_cast->arg, index->arg);
    }
    /* The server prints the casts that it added: on a literal, and from varchar to text. */
    bool is_implicit =
        NODE_IS(client, A_CONST) ||
        (is_varchar(match, client) &&
         strcmp(qualified_name_of(wanted->names, wanted->n_names).name, "text") == 0);
    return is_implicit && same_expression(match, client, index->arg);
}

static bool same_expression(const struct match *match, const Node *client, const Node *index)
{
    if (!client || !index)
        return client == index;
    if (NODE_IS(index, TYPE_CAST))
        return same_cast(match, client, index->type_cast);
    if (client->node_case != index->node_case)
        return false;
    switch (index->node_case) {
    case NODE(A_CONST):
        return literal_equals(match->text, client, index);
    case NODE(COLUMN_REF): {
        const struct value *column = column_of(match, client->column_ref);
        const char *name = tree_string(index->column_ref->fields[0]);
        return column && name && strcmp(column->column->name, name) == 0;
    }
    case NODE(A_EXPR): {
        const PgQuery__AExpr *a = client->a_expr;
        const PgQuery__AExpr *b = index->a_expr;
        return a->kind == b->kind && same_names(a->name, a->n_name, b->name, b->n_name) &&
               same_expression(match, a->lexpr, b->lexpr) &&
               same_expression(match, a->rexpr, b->rexpr);
    }
    case NODE(FUNC_CALL): {
        const PgQuery__FuncCall *a = client->func_call;
        const PgQuery__FuncCall *b = index->func_call;
        return same_names(a->funcname, a->n_funcname, b->funcname, b->n_funcname) &&
               a->func_variadic == b->func_variadic &&
               same_list(match, a->args, a->n_args, b->args, b->n_args);
    }
    case NODE(COALESCE_EXPR):
        return same_list(match, client->coalesce_expr->args, client->coalesce_expr->n_args,
                         index->coalesce_expr->args, index->coalesce_expr->n_args);
    default:
        return false;
    }
}

static const struct indexing *index_on(struct analysis *analysis, const struct match *match,
                                       const Node *node)
{
    const struct relation *table = match->table->relation;
    for (size_t i = 0; i < table->indexed_expressions.count; i++) {
        const struct parsed *parsed = analysis_parse_query(
            analysis, sql_printf(analysis, "SELECT %s", table->indexed_expressions.items[i].sql));
        const PgQuery__SelectStmt *select =
            parsed ? parsed->tree->stmts[0]->stmt->select_stmt : NULL;
        if (select && same_expression(match, node, select->target_list[0]->res_target->val))
            return &table->indexed_expressions.items[i].indexing;
    }
    return NULL;
}

static const struct indexing *index_of_expression(const struct text *text, const Node *node,
                                                  const struct value *value)
{
    if (value->reads.count != 1 || !value_is_repeatable(value) || value->is_aggregate)
        return NULL;
    struct match match = {.text = text, .item = value->reads.items[0]};
    for (size_t i = 0; i < match.item->columns.count; i++) {
        const struct value *source = value_source(&match.item->columns.items[i].value);
        if (!source->column || source->item == match.table)
            continue;
        match.table = source->item;
        const struct indexing *indexing = index_on(text->analysis, &match, node);
        if (indexing)
            return indexing;
    }
    return NULL;
}

bool indexed_is_total(const struct text *text, const Node *node, const struct value *value)
{
    return index_of_expression(text, node, value);
}

/* The column in `name::text`, which an index on a varchar or a text serves as well. */
static const struct column *relabelled_column(const Node *node, const struct value *value)
{
    if (!NODE_IS(node, TYPE_CAST) || !NODE_IS(node->type_cast->arg, COLUMN_REF) ||
        value->type != TYPE_TEXT || value->reads.count != 1)
        return NULL;
    const PgQuery__ColumnRef *name = node->type_cast->arg->column_ref;
    const char *last = tree_string(name->fields[name->n_fields - 1]);
    const struct output *output = last ? outputs_find(value->reads.items[0]->columns, last) : NULL;
    const struct column *column = output ? value_source(&output->value)->column : NULL;
    return column && (column->type == TYPE_TEXT || column->type == TYPE_VARCHAR) ? column : NULL;
}

struct indexing indexed_how(const struct text *text, const Node *node, const struct value *value)
{
    const struct column *column = value_source(value)->column;
    column = column ? column : relabelled_column(node, value);
    const struct indexing *indexing =
        column ? &column->indexing : index_of_expression(text, node, value);
    return indexing ? *indexing : (struct indexing){0};
}

bool indexed_may_be_key(const struct value *value)
{
    const struct column *column = value_source(value)->column;
    if (column)
        return column->is_indexed || column->bounds_partitions;
    for (size_t i = 0; i < value->reads.count; i++) {
        const struct item *item = value->reads.items[i];
        if (item->kind != ITEM_TABLE || item->relation->has_expression_index)
            return true;
    }
    return false;
}
