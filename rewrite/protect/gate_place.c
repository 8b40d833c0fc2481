#include "rewrite/protect/gate_place.h"

#include "rewrite/model/write.h"

/* The planner puts a copy of such a WITH query in each place that names it. */
static bool is_copied(const struct item *item)
{
    return item && item->cte && item->cte->use_count > 1 &&
           item->cte->node->ctematerialized == PG_QUERY__CTEMATERIALIZE__CTEMaterializeNever;
}

struct level *gate_host(const struct level *level, bool *is_in_outer_join)
{
    const struct item *item = level->as_item;
    *is_in_outer_join = item ? item->nullable_since : level->is_anti_join;
    if (level->is_planned_alone)
        return NULL;
    if (!item)
        return level->is_semi_join || level->is_anti_join ? level->parent : NULL;
    bool is_apart = item->fenced || (item->cte && item->cte->use_count > 1);
    return item->is_materialized || (is_apart && !is_copied(item)) ? NULL : item->level;
}

/* Whether the planner scans it as one, so that a gate on its rows is tested at that scan. */
static bool is_one_scan(const struct item *item)
{
    bool is_in_outer_join;
    const struct level *query = item->query;
    if (item->fenced || (query && !gate_host(query, &is_in_outer_join)))
        return true;
    if (!query)
        return item->kind != ITEM_DERIVED && !item->is_opaque;
    const struct item *sole = query->items.count ? query->items.items[0] : NULL;
    return !query->effect.reads.count && query->items.count <= 1 &&
           (!sole || (is_one_scan(sole) && !item_is_filtered_table(sole) && !sole->is_behind_join));
}

/* A join with an alias may yet be fenced, which would put its conditions out of WHERE's reach. */
static bool takes_gates_in_where(const struct level *level)
{
    const Node *write = level->write ? level->write->node : NULL;
    return !level->site.unavailable && !level->has_join_alias &&
           (!level->write || NODE_IS(write, UPDATE_STMT) || NODE_IS(write, DELETE_STMT));
}

/* There a name without its table could mean another column. */
static bool can_move_to_where(const struct condition *condition, const struct value *operand)
{
    const struct level *level = condition->level;
    bool sees_all = !level->write && !condition->join->first_item &&
                    condition->join->end_item + 1 == level->items.count;
    return takes_gates_in_where(level) && (sees_all || !operand->reads.count ||
                                           !value_has(operand, TRAIT_UNQUALIFIED | TRAIT_SUBQUERY));
}

/*
 * The planner tests nothing ahead in an outer join, or in a subquery that it merges into one. So
 * the gate goes into WHERE, and also into that of each query which has such a join over it.
 */
bool gate_has_place(const struct condition *condition, const struct value *operand)
{
    struct item_set own = condition_own(condition, operand->reads);
    if (own.count > 1 ||
        (own.count && (own.items[0]->nullable_since || !is_one_scan(own.items[0]))))
        return false;
    if (condition_moves_gate(condition) && !can_move_to_where(condition, operand))
        return false;
    bool is_movable = !operand->reads.count && !value_has(operand, TRAIT_SUBQUERY);
    bool is_in_outer_join;
    for (const struct level *level = condition->level, *host;
         (host = gate_host(level, &is_in_outer_join)); level = host) {
        if (is_copied(level->as_item) ||
            (is_in_outer_join && !(is_movable && takes_gates_in_where(host))))
            return false;
    }
    return true;
}
