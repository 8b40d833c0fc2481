#include "verify/steadiness.h"

#include "policy/built_ins.h"
#include "verify/conditions.h"
#include "verify/constants.h"

void steadiness_note_source(struct scope *scope, const struct scope *inner)
{
    /* Only whether there are two matters, and WITH queries can double the count at each step. */
    scope->source_count += inner->source_count > 1 ? 2 : 1;
    scope->reads_table |= inner->reads_table;
}

void steadiness_note_aggregate(struct scope *owner, const struct node *node,
                               const struct call *call)
{
    const struct function *function =
        catalog_function_by_id(owner->verifier->catalog, node_number(node, F_aggfnoid));
    owner->has_ordered_aggregate |=
        !function || function->id >= FIRST_USER_OID ||
        !built_in_ignores_order(function->name, node_field(node, F_aggdistinct) != NULL,
                                call->arguments[0].type, call->arguments[0].column);
}

/* Of equal rows, all but UNION ALL keep the first. */
static bool compares_rows(const struct node *operation)
{
    return operation &&
           (node_field(operation, F_groupClauses) || compares_rows(node_field(operation, F_larg)) ||
            compares_rows(node_field(operation, F_rarg)));
}

static bool picks_rows(const struct scope *scope)
{
    const struct node *query = scope->query;
    const struct node *offset = node_field(query, F_limitOffset);
    int64_t skipped = offset != NULL;
    if (calls_built_in(scope->verifier, offset, "int8") &&
        !constant_integer(scope->verifier, node_argument(offset, 0), &skipped))
        return true;
    return skipped || node_field(query, F_limitCount) || node_field(query, F_distinctClause) ||
           node_field(query, F_groupClause) || compares_rows(node_field(query, F_setOperations));
}

/* A view or a foreign table may do any of that inside, and need not even keep to the snapshot. */
static bool has_unsteady_scan(const struct scope *scope)
{
    for (size_t i = 0; i < scope->scans.count; i++) {
        const struct scan *scan = &scope->scans.items[i];
        if (scan->relation && (scan->relation->kind == 'v' || scan->relation->kind == 'f' ||
                               node_field(scan->rte, F_tablesample)))
            return true;
    }
    return false;
}

/* Whichever rows it picks, it gives as many, and nothing in it fails. */
static bool has_steady_count(const struct scope *scope)
{
    const struct node *query = scope->query;
    bool compares_picked = node_field(query, F_distinctClause) &&
                           (node_field(query, F_groupClause) || scope->has_ordered_aggregate);
    return !((scope->early.traits | scope->late.traits) & (FAILS | UNSTEADY)) && !compares_picked &&
           !node_field(query, F_havingQual) && !node_field(query, F_setOperations) &&
           !node_number(query, F_hasTargetSRFs) && !has_unsteady_scan(scope) &&
           node_number(query, F_limitOption) != LIMIT_WITH_TIES;
}

void steadiness_settle(struct scope *scope)
{
    scope->has_steady_count = has_steady_count(scope);
    /* A join may stop at its first match, before or after the row on which a condition fails. */
    bool may_skip_failure = scope->source_count > 1 && (scope->early.traits & FAILS);
    if (scope->reads_table && (may_skip_failure || scope->has_ordered_aggregate ||
                               picks_rows(scope) || has_unsteady_scan(scope)))
        scope->late.traits |= UNSTEADY;
}
