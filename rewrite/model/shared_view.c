#include "rewrite/model/shared_view.h"

#include <string.h>

static bool has_only_stored_columns(const struct catalog *catalog, const Node *from)
{
    if (NODE_IS(from, JOIN_EXPR))
        return !from->join_expr->n_using_clause &&
               has_only_stored_columns(catalog, from->join_expr->larg) &&
               has_only_stored_columns(catalog, from->join_expr->rarg);
    const struct relation *table =
        NODE_IS(from, RANGE_VAR)
            ? catalog_relation(catalog, from->range_var->schemaname, from->range_var->relname)
            : NULL;
    for (size_t i = 0; table && i < table->column_count; i++) {
        if (table->columns[i].generated == 'v')
            return false;
    }
    return table && strchr("rpm", table->kind);
}

bool shared_view_passes_column(const struct catalog *catalog, const PgQuery__SelectStmt *select,
                               size_t position)
{
    if (!select || position >= select->n_target_list ||
        !NODE_IS(select->target_list[position]->res_target->val, COLUMN_REF))
        return false;
    for (size_t i = 0; i < select->n_from_clause; i++) {
        if (!has_only_stored_columns(catalog, select->from_clause[i]))
            return false;
    }
    return true;
}
