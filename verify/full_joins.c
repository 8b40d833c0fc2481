#include "verify/full_joins.h"

#include "verify/references.h"

/* The planner sees nothing strict in these. */
static bool keeps_made_up_rows(const struct node *condition)
{
    bool keeps = node_is_connective(condition, "or");
    FOR_EACH(arm, keeps ? node_field(condition, F_args) : NULL)
        keeps &= keeps_made_up_rows(arm);
    return keeps ||
           (node_is(condition, T_NULLTEST) && node_number(condition, F_nulltesttype) == IS_NULL) ||
           (node_is(condition, T_COALESCEEXPR) && node_is(node_argument(condition, 1), T_CONST) &&
            !node_number(node_argument(condition, 1), F_constisnull));
}

/* The range table has a join's parts just before the join. */
static bool is_part_of(const struct scan *scan, const struct node *join)
{
    const struct node *first = join;
    while (node_is(first, T_JOINEXPR))
        first = node_field(first, F_larg);
    int64_t kind = node_number(scan->rte, F_rtekind);
    int64_t index = scan - scan->scope->scans.items + 1;
    return kind == RTE_JOIN || kind == RTE_GROUP ||
           (index >= node_number(first, F_rtindex) && index <= node_number(join, F_rtindex));
}

static bool may_reduce(struct scope *scope, struct node *clause, const struct node *join)
{
    struct conjuncts conditions = node_conjuncts(scope->verifier->arena, clause);
    for (size_t i = 0; i < conditions.count; i++) {
        if (keeps_made_up_rows(conditions.items[i]))
            continue;
        for (const struct scans *at = references_of(scope, conditions.items[i]).own; at;
             at = at->next) {
            if (!at->scan || is_part_of(at->scan, join))
                return true;
        }
    }
    return false;
}

static bool may_reduce_under(struct scope *scope, const struct node *node, const struct node *join)
{
    if (!node || node == join)
        return false;
    FOR_EACH(item, node_field(node, F_fromlist)) {
        if (may_reduce_under(scope, item, join))
            return true;
    }
    return may_reduce(scope, node_field(node, F_quals), join) ||
           may_reduce_under(scope, node_field(node, F_larg), join) ||
           may_reduce_under(scope, node_field(node, F_rarg), join);
}

static bool takes_outer_conditions(const struct scope *scope)
{
    if (!scope->parent || query_is_fenced(scope->query))
        return false;
    const struct node *outer = scope->parent->query;
    FOR_EACH(cte, node_field(outer, F_cteList)) {
        if (node_field(cte, F_ctequery) == scope->query)
            return node_number(cte, F_ctematerialized) != CTE_MATERIALIZED;
    }
    return !query_only_passes_rows(outer) || node_field(outer, F_havingQual) ||
           takes_outer_conditions(scope->parent);
}

bool full_join_stays(struct scope *scope, const struct node *join)
{
    for (size_t i = 0; i < scope->scans.count; i++) {
        const struct scan *scan = &scope->scans.items[i];
        /* The conditions of what is merged laterally are this query's too. */
        if (!is_part_of(scan, join) && !scan->is_one_scan && references_of(scope, scan->rte).own)
            return false;
    }
    return !takes_outer_conditions(scope) &&
           !may_reduce(scope, node_field(scope->query, F_havingQual), join) &&
           !may_reduce_under(scope, node_field(scope->query, F_jointree), join);
}
