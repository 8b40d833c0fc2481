/* One query: its clauses in turn, and then what must hold of it as a whole. */
#include "policy/ownership.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/index_keys.h"
#include "verify/steadiness.h"
#include "verify/total.h"
#include "verify/walk.h"
#include "verify/writes.h"

/* The parser refuses any other key whose collations conflict, and gives the rest a default. */
static bool has_collation(const struct node *target)
{
    const struct node *key = node_field(target, F_expr);
    return node_is(key, T_SUBLINK)
               ? has_collation(node_first(node_field(node_field(key, F_subselect), F_targetList)))
               : !node_is(key, T_VAR) || node_number(key, F_varcollid);
}

/* All but UNION ALL compare their rows, which fails on a field of json, say. */
static bool compares_totally(const struct catalog *catalog, const struct node *operation)
{
    bool compares = node_field(operation, F_groupClauses) != NULL;
    FOR_EACH(type, compares ? node_field(operation, F_colTypes) : NULL) {
        if (!total_comparison(catalog, token_number(type), true))
            return false;
    }
    return !operation || (compares_totally(catalog, node_field(operation, F_larg)) &&
                          compares_totally(catalog, node_field(operation, F_rarg)));
}

/* The arms of a UNION run side by side. */
static unsigned depth_of_operation(const struct node *operation)
{
    return node_is(operation, T_SETOPERATIONSTMT)
               ? (node_number(operation, F_op) != SETOP_UNION) +
                     depth_of_operation(node_field(operation, F_larg)) +
                     depth_of_operation(node_field(operation, F_rarg))
               : 0;
}

static void confirm_depth(struct scope *scope)
{
    const struct node *operation = node_field(scope->query, F_setOperations);
    scope->depth = 1 + (operation ? depth_of_operation(operation) : scope->source_count) +
                   node_count(node_field(scope->query, F_windowClause));
    if (scope->depth + scope->early.depth > MOST_DEPTH ||
        scope->depth + scope->late.depth > MOST_DEPTH)
        reject(scope->verifier, "its plan would be over %d steps deep", MOST_DEPTH);
}

static void add_failure(const struct scope *scope, struct effects *when)
{
    effects_add(scope->verifier->arena, when, &(struct effects){.traits = FAILS | VARIES});
}

static void walk_targets(struct scope *scope)
{
    struct verifier *verifier = scope->verifier;
    bool selects = node_number(scope->query, F_commandType) == CMD_SELECT;
    FOR_EACH(target, node_field(scope->query, selects ? F_targetList : F_returningList)) {
        struct effects value = walk_expression(scope, target);
        LIST_ADD(verifier->arena, scope->columns, value);
        /* A parallel plan may compute a key, and sort on it, before the last join. */
        bool is_key = node_number(target, F_ressortgroupref) != 0;
        if (is_key && value.type &&
            !total_comparison(verifier->catalog, value.type, has_collation(target)))
            effects_fail(verifier->arena, &value);
        effects_add(verifier->arena, is_key ? &scope->early : &scope->late, &value);
    }
    if (!node_field(scope->query, F_setOperations))
        return;
    if (!compares_totally(verifier->catalog, node_field(scope->query, F_setOperations)))
        add_failure(scope, &scope->early);
    /* The select list names only the first arm, and the planner moves conditions into each. */
    for (size_t i = 0; i < scope->columns.count; i++) {
        struct effects column = {.type = scope->columns.items[i].type,
                                 .digits = scope->columns.items[i].digits,
                                 .is_opaque = true,
                                 .is_short = true};
        for (size_t n = 0; n < scope->scans.count; n++) {
            const struct scan *arm = &scope->scans.items[n];
            if (i < arm->columns.count)
                effects_add_branch(verifier->arena, &column, &arm->columns.items[i]);
        }
        scope->columns.items[i] = column;
    }
}

/* A lock is an effect, and one on a shared row would hold up every other tenant. */
static void walk_locks(struct scope *scope)
{
    FOR_EACH(lock, node_field(scope->query, F_rowMarks)) {
        const struct scan *scan = scope_scan(scope, node_number(lock, F_rti));
        if (!scope->verifier->request->may_write || !scan ||
            (scan->relation && !relation_may_be_locked(scan->relation) &&
             !(scan->relation->ownership && node_number(lock, F_strength) == LOCK_KEY_SHARE)))
            reject(scope->verifier, "it locks rows that the tenant may not write");
        add_failure(scope, &scope->late);
        scope->late.traits |= UNSTEADY; /* it takes a row's newest version, or skips it */
    }
}

static void walk_clauses(struct scope *scope)
{
    struct verifier *verifier = scope->verifier;
    struct joined all = {0};
    if (node_number(scope->query, F_commandType) == CMD_SELECT)
        all = walk_joins(scope, node_field(scope->query, F_jointree), NULL);
    else
        writes_walk(scope);
    /* The planner moves a condition without an aggregate from HAVING into WHERE. */
    walk_conditions(scope, node_field(scope->query, F_havingQual), (struct joined){all.all, NULL},
                    AT_ANY_SCAN);
    walk_targets(scope);
    walk_locks(scope);
    FOR_EACH(field, scope->query) {
        if (node_is_field(field, F_limitOffset, F_limitCount) &&
            !constant_is_count(verifier, field)) {
            struct effects count = walk_expression(scope, field);
            effects_fail(verifier->arena, &count);
            effects_add(verifier->arena, &scope->late, &count);
        }
    }
    FOR_EACH(window, node_field(scope->query, F_windowClause)) {
        walk_into(scope, &scope->late, node_field(window, F_startOffset));
        walk_into(scope, &scope->late, node_field(window, F_endOffset));
        /* A negative or null offset is found out only when the first row is wanted. */
        if (node_number(scope->query, F_hasWindowFuncs) &&
            (node_field(window, F_startOffset) || node_field(window, F_endOffset)))
            add_failure(scope, &scope->late);
    }
}

struct scope *walk_query(struct verifier *verifier, struct scope *parent, struct node *query)
{
    struct scope *scope = ARENA_NEW(verifier->arena, struct scope);
    *scope = (struct scope){verifier, parent, .query = query};
    if (!node_is(query, T_QUERY) || node_field(query, F_utilityStmt))
        reject(verifier, "it is not a query");
    if (is_rejected(verifier))
        return scope;
    query->marks |= MARK_WALKED;
    if (node_number(query, F_commandType) != CMD_SELECT)
        writes_confirm(scope);
    FOR_EACH(rte, node_field(query, F_rtable))
        LIST_ADD(verifier->arena, scope->scans, (struct scan){.scope = scope, .rte = rte});
    FOR_EACH(cte, node_field(query, F_cteList))
        LIST_ADD(verifier->arena, scope->ctes, NULL);
    size_t index = 0;
    FOR_EACH(cte, node_field(query, F_cteList))
        walk_cte(scope, cte, index++);
    for (size_t i = 0; i < scope->scans.count; i++)
        walk_scan(&scope->scans.items[i]);
    walk_clauses(scope);
    scope->magnitude += node_field(query, F_groupingSets) ? MAGNITUDE_OF_TABLE : 0;

    for (size_t i = 0; i < scope->scans.count; i++) {
        const struct scan *scan = &scope->scans.items[i];
        if (scan->needs_filter)
            reject(verifier, "%s is read without the tenant's filter", scan_name(scan));
        if (scan->is_filtered_late)
            scope->filtered_late = scans_add(verifier->arena, scope->filtered_late, scan);
    }
    confirm_depth(scope);
    conditions_confirm_costs(scope);
    conditions_confirm_joins(scope);
    index_keys_confirm(scope);
    steadiness_settle(scope);
    return scope;
}
