/*
 * Guarantees that no error, effect or plan follows the values in a hidden row. Each of these has
 * its filter, and each would tell about other tenants' rows:
 *
 *     WHERE tenant_id = 7 AND email::int = 1                      the error quotes an address
 *     WHERE tenant_id = 7 AND email = 'a' AND id = (SELECT 1/0)   it fails if anyone has that one
 *     WHERE tenant_id = 7 AND email >= 'p'                        the plan follows all addresses
 *
 * Assumes of the planner that a scan tests its cheapest conditions first, and that it looks into no
 * CASE or COALESCE that it cannot fold.
 */
#include "verify/conditions.h"

#include "common/words.h"
#include "verify/constants.h"

enum {
    FILTER_COST = 1
};

static void reject_order(struct verifier *verifier, const struct scan *scan)
{
    reject(verifier, "a hidden row of %s can decide whether a condition fails", scan_name(scan));
}

void conditions_confirm(struct scope *scope, const struct effects *condition,
                        enum placement placement)
{
    struct verifier *verifier = scope->verifier;
    const struct scans *exposed = scope_own(scope, condition->exposes);
    if (exposed)
        reject(verifier, "a condition can fail on a hidden row of %s", scan_name(exposed->scan));
    if (condition->traits & ESTIMATED)
        reject(verifier, "the planner would try a condition on all tenants' values");
    verifier->reads_unordered_key |= (condition->traits & UNORDERED_KEY) != 0;
    if (!(condition->traits & FAILS) || placement == AFTER_SCANS)
        return;

    /* What fails gets no hidden value, but a hidden row could still decide whether it runs. */
    bool is_dear = (condition->cost > FILTER_COST || placement == AS_JOIN_OR_SUBPLAN) &&
                   !(condition->traits & VAST);
    for (const struct scans *met = scope_own(scope, condition->reads); met; met = met->next) {
        if (scans_have(condition->guarded, met->scan))
            continue;
        if (met->scan->has_dear_filter || !is_dear)
            reject_order(verifier, met->scan);
        scope->filtered_first = scans_add(verifier->arena, scope->filtered_first, met->scan);
    }
}

void conditions_confirm_costs(struct scope *scope)
{
    for (size_t i = 0; i < scope->scans.count; i++) {
        struct scan *scan = &scope->scans.items[i];
        scan->has_dear_filter |= scan->relation && scan->hides_rows && !scan->has_fixed_filter;
        if (scan->has_dear_filter && scans_have(scope->filtered_first, scan))
            reject_order(scope->verifier, scan);
    }
}

/*
 * A sort is not stable, so the order of the tenant's equal rows follows each hidden row that is
 * sorted with them. It would tell how a hidden value compares with theirs, or that a condition kept
 * some hidden row. An outer query may sort or test any column.
 */
static void confirm_order(const struct scope *scope)
{
    const struct scans *examined = scope->early.carries;
    for (size_t i = 0; scope->parent && i < scope->columns.count; i++)
        examined = scans_union(scope->verifier->arena, examined, scope->columns.items[i].carries);
    for (const struct scans *at = scope_own(scope, examined); at; at = at->next) {
        if (at->scan->is_filtered_late && at->scan->relation && at->scan->relation->ownership)
            reject(scope->verifier, "the order of rows could follow hidden rows of %s",
                   scan_name(at->scan));
    }
}

void conditions_confirm_joins(const struct scope *scope)
{
    if (!(scope->query->marks & MARK_UNORDERED))
        confirm_order(scope);
    /* Under an outer join or a grouping set, the planner has a scan compute such a column. */
    for (size_t i = 0; i < scope->scans.count; i++) {
        const struct scan *scan = &scope->scans.items[i];
        if (scan->is_filtered_late && scan->computes_column &&
            (scan->relation || scan->is_nullable || node_field(scope->query, F_groupingSets)))
            reject(scope->verifier, "a column of %s could be computed for a hidden row",
                   scan_name(scan));
    }
    const struct scans *unguarded =
        scans_except(scope->verifier->arena, scope->filtered_late, scope->early.guarded);
    if (unguarded && (scope->early.traits & FAILS))
        reject(scope->verifier, "hidden rows of %s can reach a join in which something fails",
               scan_name(unguarded->scan));
}

bool calls_built_in(const struct verifier *verifier, const struct node *node, const char *names)
{
    const struct function *function = catalog_function_by_id(
        verifier->catalog, node_number(node, node_is(node, T_AGGREF) ? F_aggfnoid : F_funcid));
    return function && function->id < FIRST_USER_OID && words_contain(names, function->name);
}

bool is_failure(const struct verifier *verifier, const struct node *node)
{
    const struct node *call = node_field(node, F_arg);
    const struct node *text = constant_datum(verifier, node_argument(call, 0));
    /* No boolean is spelt with either initial. */
    return node_is(node, T_COERCEVIAIO) && node_number(node, F_resulttype) == TYPE_BOOL &&
           calls_built_in(verifier, call, "concat") && text && text->length &&
           node_number(node_argument(call, 0), F_consttype) == TYPE_UNKNOWN &&
           (text->text[0] == 'r' || text->text[0] == 'a');
}

unsigned conditions_estimate_traits(const struct catalog *catalog, const char *name, bool is_total,
                                    const struct effects operands[2])
{
    unsigned traits = 0;
    for (size_t i = 0; i < 2; i++) {
        const struct effects *side = &operands[i];
        const struct effects *other = &operands[1 - i];
        /* Plans need equality and times too much to do without their statistics. */
        const struct type *type = catalog_base_entry(catalog, side->type);
        bool is_time = type && type->id < FIRST_USER_OID && type->category == 'D';
        bool tells = is_total ? !other->is_opaque && !is_time && !words_contain("= <>", name)
                              : !other->is_opaque || (other->traits & SAMPLED);
        if ((side->traits & SAMPLED) && tells)
            traits |= ESTIMATED;
    }
    return traits;
}
