/*
 * Guarantees that no error, effect or plan follows the values in a hidden row. Each of these has
 * its filter, and each would tell about other tenants' rows:
 *
 *     WHERE tenant_id = 7 AND email::int = 1                      the error quotes an address
 *     WHERE tenant_id = 7 AND email = 'a' AND id = (SELECT 1/0)   it fails if anyone has that one
 *     WHERE tenant_id = 7 AND email >= 'p'                        the plan follows all addresses
 *
 * Assumes of the planner that a scan tests its cheapest conditions first, that a condition which
 * reads no row is tested before the scans start, and that it looks into no CASE or COALESCE that it
 * cannot fold.
 */
#include "verify/conditions.h"

#include <string.h>

#include "common/words.h"
#include "verify/constants.h"

enum {
    FILTER_COST = 1
};

void conditions_confirm(const struct scope *scope, const struct effects *condition,
                        enum placement placement)
{
    struct verifier *verifier = scope->verifier;
    const struct scans *exposed = scope_own(scope, condition->exposes);
    if (exposed)
        reject(verifier, "a condition can fail on a hidden row of %s", scan_name(exposed->scan));
    if (condition->traits & ESTIMATED)
        reject(verifier, "the planner would try a condition on all tenants' values");
    if (!(condition->traits & FAILS) || placement == AFTER_SCANS)
        return;

    /* What fails gets no hidden value, but a hidden row could still decide whether it runs. */
    bool is_dear = condition->cost > FILTER_COST || placement == AS_JOIN_OR_SUBPLAN;
    for (const struct scans *met = scope_own(scope, condition->reads); met; met = met->next) {
        if (!scans_have(condition->guarded, met->scan) &&
            (met->scan->has_dear_filter || !is_dear || (condition->traits & SKIPPABLE)))
            reject(verifier, "a hidden row of %s can decide whether a condition fails",
                   scan_name(met->scan));
    }
}

void conditions_confirm_joins(const struct scope *scope)
{
    const struct scans *unguarded =
        scans_except(scope->verifier->arena, scope->filtered_late, scope->early.guarded);
    if (unguarded && (scope->early.traits & FAILS))
        reject(scope->verifier, "hidden rows of %s can reach a join in which something fails",
               scan_name(unguarded->scan));
}

bool calls_built_in(const struct verifier *verifier, const struct node *node, const char *names)
{
    const struct function *function = catalog_function_by_id(
        verifier->catalog, node_number(node, node_is(node, T_AGGREF) ? "aggfnoid" : "funcid"));
    return function && function->id < FIRST_USER_OID && words_contain(names, function->name);
}

bool is_failure(const struct verifier *verifier, const struct node *node)
{
    const struct node *call = node_field(node, "arg");
    const struct node *text = constant_datum(verifier, node_argument(call, 0));
    /* No boolean is spelt with either initial. */
    return node_is(node, T_COERCEVIAIO) && node_number(node, "resulttype") == TYPE_BOOL &&
           calls_built_in(verifier, call, "concat") && text && text->length &&
           node_number(node_argument(call, 0), "consttype") == TYPE_UNKNOWN &&
           (text->text[0] == 'r' || text->text[0] == 'a');
}

/* The pattern in `CASE WHEN jsonb_path_exists(<pattern>, <path>) THEN <an error> END`, or NULL. */
static const struct node *pattern_of_depth_test(const struct verifier *verifier, struct node *node)
{
    /* The path 'strict $.**{200}', as the server stores it. */
    static const uint32_t path[] = {128, 1, 27, 8, 24, 0, 200, 200};
    const struct node *test = node_field(node_argument(node, 0), "expr");
    const struct node *error = node_field(node_argument(node, 0), "result");
    const struct node *datum = constant_datum(verifier, node_argument(test, 1));
    return is_failure(verifier, error) && node_is(node, T_CASEEXPR) &&
                   calls_built_in(verifier, test, "jsonb_path_exists") && !node_argument(test, 2) &&
                   datum && datum->length == sizeof path &&
                   memcmp(datum->text, path, sizeof path) == 0
               ? node_argument(test, 0)
               : NULL;
}

const struct gate *conditions_add_gates(const struct verifier *verifier, const struct gate *gates,
                                        const struct node *condition)
{
    const struct node *call = node_field(condition, "arg");
    if (!node_is(condition, T_NULLTEST) || !calls_built_in(verifier, call, "num_nulls"))
        return gates;
    FOR_EACH(operand, node_field(call, "args")) {
        const struct node *pattern = pattern_of_depth_test(verifier, operand);
        struct gate *gate = ARENA_NEW(verifier->arena, struct gate);
        *gate = (struct gate){pattern ? pattern : operand, pattern != NULL, gates};
        gates = gate;
    }
    return gates;
}

/* An index that gives one row is never intersected with another. */
static bool may_be_skipped_key(const struct effects *key, bool is_equality)
{
    const struct column *column = key->column;
    return key->reads && !(key->traits & FAILS) &&
           (key->is_indexed || (column && (column->is_indexed || column->bounds_partitions) &&
                                !(is_equality && column->is_unique)));
}

unsigned conditions_comparison_traits(const struct catalog *catalog, const char *name,
                                      bool is_total, const struct effects operands[2])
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
        if ((other->traits & FAILS) && may_be_skipped_key(side, strcmp(name, "=") == 0))
            traits |= SKIPPABLE;
    }
    return traits;
}
