/*
 * Guarantees that a gate is tested before the scans that it vouches for. Assumes of the planner
 * that it tests a condition which reads no row ahead of all scans, and one that reads one table at
 * that table's scan, unless an outer join is in the way. It makes such joins itself:
 *
 *     WHERE NOT EXISTS (SELECT FROM people p WHERE p.team = t.id AND <gate>)
 *     LEFT JOIN (SELECT FROM people WHERE <gate>) p ON true
 *
 * Each gate becomes a condition of the join, and is tested after the scan. So a gate counts only if
 * no outer join is over it, up to a query that is planned alone; or if the query around that join
 * has the same gate. It may read one of its own query's tables, and no other of those merged.
 */
#include "verify/gates.h"

#include <string.h>

#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/references.h"

/* The pattern in `CASE WHEN jsonb_path_exists(<pattern>, <path>) THEN <an error> END`, or NULL. */
static const struct node *pattern_of_depth_test(const struct verifier *verifier, struct node *node)
{
    /* The path 'strict $.**{200}', as the server stores it. */
    static const uint32_t path[] = {128, 1, 27, 8, 24, 0, 200, 200};
    const struct node *test = node_field(node_argument(node, 0), F_expr);
    const struct node *error = node_field(node_argument(node, 0), F_result);
    const struct node *datum = constant_datum(verifier, node_argument(test, 1));
    return is_failure(verifier, error) && node_is(node, T_CASEEXPR) &&
                   calls_built_in(verifier, test, "jsonb_path_exists") && !node_argument(test, 2) &&
                   datum && datum->length == sizeof path &&
                   memcmp(datum->text, path, sizeof path) == 0
               ? node_argument(test, 0)
               : NULL;
}

const struct gate *gates_add(const struct verifier *verifier, const struct gate *gates,
                             const struct node *condition)
{
    const struct node *call = node_field(condition, F_arg);
    /* With a second operand it would wait for whatever tables that one reads. */
    if (!node_is(condition, T_NULLTEST) || !calls_built_in(verifier, call, "num_nulls") ||
        node_argument(call, 1))
        return gates;
    struct node *operand = node_argument(call, 0);
    const struct node *pattern = pattern_of_depth_test(verifier, operand);
    struct gate *gate = ARENA_NEW(verifier->arena, struct gate);
    *gate = (struct gate){pattern ? pattern : operand, pattern != NULL, gates};
    return gate;
}

static void rely_on(struct scope *scope, struct reliance reliance)
{
    for (size_t i = 0; i < scope->reliances.count; i++) {
        if (scope->reliances.items[i].gate == reliance.gate)
            return;
    }
    LIST_ADD(scope->verifier->arena, scope->reliances, reliance);
    scope->verifier->relies_on_gate = true;
}

bool gates_vouch(struct scope *scope, const struct node *operand, bool needs_depth_test)
{
    struct likeness likeness = {.verifier = scope->verifier};
    const struct gate *gate = scope->gates;
    while (gate && ((needs_depth_test && !gate->tests_depth) ||
                    !nodes_are_alike(&likeness, gate->operand, operand)))
        gate = gate->next;
    if (!gate)
        return false;
    struct references found = references_of(scope, operand);
    const struct scan *scan = found.own ? found.own->scan : NULL;
    if (found.own && (found.own->next || !scan || !scan->is_one_scan || scan->is_nullable))
        return false;
    rely_on(scope,
            (struct reliance){gate, found.levels_up ? scope_above(scope, found.levels_up) : NULL,
                              !found.own && !found.levels_up && !found.has_cte});
    return true;
}

void gates_merge(struct scope *scope, const struct scope *inner, bool is_in_outer_join)
{
    for (size_t i = 0; inner && i < inner->reliances.count; i++) {
        struct reliance reliance = inner->reliances.items[i];
        if (reliance.reads != scope && !is_in_outer_join)
            rely_on(scope, reliance);
        else if (!reliance.is_movable ||
                 !gates_vouch(scope, reliance.gate->operand, reliance.gate->tests_depth))
            reject(scope->verifier, "a join could test a gate after the scan that it is for");
    }
}
