#include "rewrite/protect/full_join.h"

/* `a IS NULL OR b IS NULL`, which asks for the very rows that an outer join makes up. */
static bool asks_for_nulls(const Node *node)
{
    if (NODE_IS(node, NULL_TEST))
        return node->null_test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL;
    if (!NODE_IS(node, BOOL_EXPR) || node->bool_expr->boolop != PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR)
        return false;
    for (size_t i = 0; i < node->bool_expr->n_args; i++) {
        if (!asks_for_nulls(node->bool_expr->args[i]))
            return false;
    }
    return true;
}

bool full_join_holds(const struct condition *condition)
{
    return condition->join && condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL;
}

static bool reads_side_of(const struct condition *key, struct item_set reads)
{
    for (size_t i = key->join->first_item; i < key->level->items.count; i++) {
        const struct item *item = key->level->items.items[i];
        /* A join with an alias stands for the items in it. */
        bool may_hold_it = item->kind == ITEM_DERIVED && !item->query && !item->relation;
        if ((i < key->join->end_item || may_hold_it) && set_contains(reads, item))
            return true;
    }
    return false;
}

/* A condition above a full join can reduce it to one whose key the planner tests at a scan. */
static bool may_reduce(const struct condition *later, const struct condition *key)
{
    return later->level == key->level && later->clock > key->clock && later->join != key->join &&
           reads_side_of(key, later->value.reads) &&
           (!asks_for_nulls(later->node) || value_has(&later->value, TRAIT_FAILS));
}

/* A strict test of one side's column. The reduced join can be planned without a key. */
static bool surely_reduces(const struct condition *later, const struct condition *key)
{
    const struct comparison *comparison = later->value.comparison;
    return later->clause == IN_WHERE && comparison && comparison->is_strict &&
           comparison->operands[0].item && reads_side_of(key, comparison->operands[0].reads) &&
           !value_has(&later->value, TRAIT_FAILS | TRAIT_IN_PLACE | TRAIT_EDITED | TRAIT_BOUND);
}

bool full_join_keep(const struct condition *key)
{
    const struct analysis *analysis = key->level->text->analysis;
    if (!key->level->is_outermost && !key->level->feeds_insert)
        return false;
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        const struct condition *later = analysis->conditions.items[i];
        if (may_reduce(later, key) &&
            (later->clause == IN_USING || full_join_holds(later) || surely_reduces(later, key)))
            return false;
    }
    for (size_t i = 0; i < analysis->conditions.count; i++)
        analysis->conditions.items[i]->is_concealed |=
            may_reduce(analysis->conditions.items[i], key);
    for (size_t i = key->join->end_item; i < key->level->items.count; i++) {
        struct item *item = key->level->items.items[i];
        item->fenced |= item->kind == ITEM_DERIVED && reads_side_of(key, item->lateral_reads);
    }
    return true;
}
