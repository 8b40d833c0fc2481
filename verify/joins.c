/*
 * Guarantees that each owned table has its predicate in a place
 * that governs all of its rows. That a query holds the predicate is not enough:
 *
 *     SELECT * FROM orders o LEFT JOIN countries ON o.tenant_id = 7
 *     SELECT * FROM (SELECT * FROM orders LIMIT 5) o WHERE o.tenant_id = 7
 *
 * So it must be one of the conditions, between ANDs, of the table's own query, and no outer join
 * between the two may keep or make up the table's rows. For a `through` table, a join to its
 * filtered parent will do as the predicate.
 */
#include "verify/conditions.h"
#include "verify/filters.h"
#include "verify/full_joins.h"
#include "verify/gates.h"
#include "verify/index_keys.h"
#include "verify/walk.h"

/* EXISTS, NOT EXISTS or IN as a whole condition, or NULL. */
static const struct node *joinable_sublink(const struct node *condition)
{
    bool is_negated = node_is_connective(condition, "not");
    const struct node *link = is_negated ? node_argument(condition, 0) : condition;
    int64_t kind = node_number(link, F_subLinkType);
    return node_is(link, T_SUBLINK) &&
                   (kind == EXISTS_SUBLINK || (kind == ANY_SUBLINK && !is_negated))
               ? link
               : NULL;
}

static void walk_condition(struct scope *scope, struct node *condition, struct joined below,
                           enum placement placement)
{
    struct arena *arena = scope->verifier->arena;
    struct scan *subject = filter_subject(scope, condition);
    if (subject && scans_have(below.governed, subject)) {
        subject->needs_filter = false;
        subject->has_fixed_filter |= filter_is_fixed(condition);
        subject->is_filtered_late &= !filter_stays_on_scan(condition);
    }
    struct scan *child = filter_joined_child(scope, condition, below.governed);
    if (child)
        child->needs_filter = false;
    const struct gate *gates = scope->gates;
    if (gates_add(scope->verifier, NULL, condition))
        scope->gates = NULL;
    bool is_filter = scope->is_filter = subject || filter_tests_owner(scope, condition);
    const struct node *link = scope->link = joinable_sublink(condition);
    scope->is_anti_join = link && link != condition;
    unsigned magnitude = scope->magnitude;
    struct effects value = walk_expression(scope, condition);
    scope->gates = gates;

    /* One that is volatile is tested on each row, even if it reads none. */
    if ((value.traits & VOLATILE) && !scope_own(scope, value.reads))
        value.reads = scans_union(arena, value.reads, below.all);
    if (placement != AFTER_SCANS && !is_filter)
        index_keys_note_condition(scope, condition, &value, link != NULL);
    if (placement == AS_JOIN_OR_SUBPLAN && (!link || is_filter))
        placement = AT_ANY_SCAN;
    else if (placement == AS_JOIN_OR_SUBPLAN && scope->is_surely_joined &&
             !(value.traits & VOLATILE))
        placement = AFTER_SCANS;
    conditions_confirm(scope, &value, placement);
    value.magnitude -= scope->magnitude - magnitude; /* a joined subquery counts only once */
    /* Merged into an outer query, it may be tested at any of that one's scans that it reads. */
    if (value.traits & FAILS)
        value.exposes =
            scans_union(arena, value.exposes, scans_except(arena, value.reads, value.guarded));
    effects_add(arena, &scope->early, &value);
    effects_add(arena, &scope->conditions, &value);
}

void walk_conditions(struct scope *scope, struct node *clause, struct joined below,
                     enum placement placement)
{
    struct conjuncts conditions = node_conjuncts(scope->verifier->arena, clause);
    for (size_t i = 0; i < conditions.count; i++)
        walk_condition(scope, conditions.items[i], below, placement);
}

static struct joined both(struct arena *arena, struct joined left, struct joined right)
{
    return (struct joined){scans_union(arena, left.all, right.all),
                           scans_union(arena, left.governed, right.governed)};
}

/*
 * WHERE CURRENT OF goes to the row that a cursor's scan is on, and its check tells whose that is. A
 * scan with no filter must be under a join, where the server does not look, and which the planner
 * must keep.
 */
static void confirm_no_cursor_finds(const struct scan *scan, const struct node *join)
{
    const struct scope *scope = scan->scope;
    const struct scan *other = scope_scan(scope, node_number(node_field(join, F_rarg), F_rtindex));
    bool is_catalog = scan->relation && scan->relation->access == ACCESS_SYSTEM;
    if (scan->is_filtered_late && !scan->needs_filter && !is_catalog &&
        scope->verifier->request->may_write && !scope->verifier->verdict.writes &&
        node_number(scope->query, F_commandType) == CMD_SELECT &&
        !(other && query_is_fenced(node_field(other->rte, F_subquery))))
        reject(scope->verifier, "WHERE CURRENT OF could write a row behind %s", scan_name(scan));
}

struct joined walk_joins(struct scope *scope, struct node *node, const struct node *above)
{
    struct arena *arena = scope->verifier->arena;
    struct scan *scan = scope_scan(scope, node_number(node, F_rtindex));
    if (node_is(node, T_RANGETBLREF) && scan) {
        const struct scans *own = scan->hides_rows ? scans_add(arena, NULL, scan) : NULL;
        confirm_no_cursor_finds(scan, above);
        scan->is_nullable = scope->is_in_outer_join;
        gates_merge(scope, scan->merged, scope->is_in_outer_join);
        return (struct joined){own, own};
    }
    int64_t type = node_number(node, F_jointype);
    const struct gate *outer_gates = scope->gates;
    struct conjuncts conditions = node_conjuncts(arena, node_field(node, F_quals));
    bool was_in_outer_join = scope->is_in_outer_join;
    for (size_t i = 0; type == JOIN_INNER && !was_in_outer_join && i < conditions.count; i++)
        scope->gates = gates_add(scope->verifier, scope->gates, conditions.items[i]);

    struct joined left = {0};
    struct joined right = {0};
    FOR_EACH(item, node_field(node, F_fromlist))
        left = both(arena, left, walk_joins(scope, item, node));
    if (node_is(node, T_JOINEXPR)) {
        scope->is_in_outer_join = was_in_outer_join || type == JOIN_RIGHT || type == JOIN_FULL;
        left = walk_joins(scope, node_field(node, F_larg), node);
        scope->is_in_outer_join = was_in_outer_join || type == JOIN_LEFT || type == JOIN_FULL;
        right = walk_joins(scope, node_field(node, F_rarg), node);
        scope->is_in_outer_join = was_in_outer_join || type != JOIN_INNER;
    }
    /* An outer join's condition removes rows only of the side that the join does not keep. */
    struct joined all = both(arena, left, right);
    struct joined own = all;
    if (type != JOIN_INNER) {
        own.governed = type == JOIN_LEFT    ? right.governed
                       : type == JOIN_RIGHT ? left.governed
                                            : NULL;
        all.governed = type == JOIN_LEFT    ? left.governed
                       : type == JOIN_RIGHT ? right.governed
                                            : NULL;
    }
    enum placement placement = node_is(node, T_FROMEXPR) ? AS_JOIN_OR_SUBPLAN : AT_ANY_SCAN;
    walk_conditions(scope, node_field(node, F_quals), own,
                    type == JOIN_FULL && full_join_stays(scope, node) ? AFTER_SCANS : placement);
    scope->gates = outer_gates;
    scope->is_in_outer_join = was_in_outer_join;
    return all;
}
