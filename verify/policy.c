#include "verify/policy.h"

#include "verify/constants.h"
#include "verify/writes_values.h"

struct match {
    const struct policy_expression *expression;
    column_test *is_column;
    const void *row;
};

static bool is_same_column(struct likeness *likeness, const struct node *var,
                           const struct node *stated)
{
    const struct match *match = likeness->context;
    size_t place = (size_t)node_number(stated, F_varattno) - 1;
    return place < match->expression->columns.count && node_type(var) == node_type(stated) &&
           match->is_column(match->row, (struct node *)var,
                            match->expression->columns.items[place]);
}

static void mark_columns(struct node *node)
{
    node->marks |= node_is(node, T_VAR) ? MARK_POLICY : 0;
    FOR_EACH(child, node)
        mark_columns(child);
}

bool policy_matches(const struct verifier *verifier, struct node *node,
                    const struct policy_expression *expression, column_test *is_column,
                    const void *row)
{
    if (!node || !expression)
        return false;
    const struct node *stated =
        node_field(node_field(stored_tree(verifier, expression->tree), F_jointree), F_quals);
    struct match match = {expression, is_column, row};
    if (!nodes_are_alike(&(struct likeness){verifier, is_same_column, .context = &match}, node,
                         expression->type_sql ? node_field(stated, F_arg) : stated))
        return false;
    mark_columns(node);
    node->marks |= MARK_POLICY;
    return true;
}

struct stored_row {
    struct scope *scope;
    const struct scan *scan;
};

static bool is_stored_column(const void *row, struct node *var, const struct column *column)
{
    const struct stored_row *stored = row;
    return term_is_column((struct term){stored->scope, var}, stored->scan, column->number);
}

bool policy_matches_on(struct scope *scope, struct node *node,
                       const struct policy_expression *expression, const struct scan *scan)
{
    return policy_matches(scope->verifier, node, expression, is_stored_column,
                          &(struct stored_row){scope, scan});
}
