#include "verify/calls.h"

#include <string.h>

#include "verify/conditions.h"
#include "verify/index_keys.h"

void calls_add_argument(struct call *call, struct effects *whole, struct node *node,
                        const struct effects *argument)
{
    effects_add(call->scope->verifier->arena, whole, argument);
    /* The planner may fold what reads no row, and so charge nothing for it. */
    call->cost += argument->traits & (FAILS | READS_ROWS) ? argument->cost : 0;
    call->has_opaque_argument |= argument->is_opaque;
    if (call->count < COUNT_OF(call->nodes)) {
        call->nodes[call->count] = node;
        call->arguments[call->count] = *argument;
    }
    call->count++;
}

static void apply(const struct call *call, const struct function *function, bool is_total,
                  struct effects *whole)
{
    /* The planner computes this at once, so it fails or not whatever the rows are. */
    if (function && function->volatility == 'i' && function->kind == 'f' &&
        !function->returns_set && function->result != TYPE_RECORD && !(whole->traits & VARIES))
        return;
    if (!is_total)
        effects_fail(call->scope->verifier->arena, whole);
    whole->traits |= VARIES | (!function || function->volatility == 'v' ? VOLATILE : 0);
    whole->cost = call->cost + 1;
    if (function && function->returns_set)
        call->scope->magnitude += function->id < FIRST_USER_OID && function->result != TYPE_NUMERIC
                                      ? MAGNITUDE_OF_SERIES
                                      : MAGNITUDE_OF_ANY_SET;
    if (function && function->id >= FIRST_USER_OID && function->may_be_inlined)
        whole->traits |= REORDERED;
    else if (function && function->result != TYPE_BOOL)
        whole->traits &= ~(unsigned)REORDERED; /* its arguments stay values */
    /* `x = true` is folded to x, and a function in SQL may drop its argument. */
    whole->is_opaque = call->has_opaque_argument && function && function->result != TYPE_BOOL &&
                       (function->id < FIRST_USER_OID || !function->may_be_inlined);
}

/* An ordered scan of GiST or SP-GiST measures hidden rows, and breaks ties by where they lie. */
static void confirm_distance(const struct call *call, const struct operator_entry *entry)
{
    struct verifier *verifier = call->scope->verifier;
    if (!entry->orders_index || (entry->extension && strcmp(entry->extension, "vector") == 0) ||
        verifier->policy_depth)
        return;
    for (size_t i = 0; i < COUNT_OF(call->arguments); i++) {
        if ((call->arguments[i].traits & SAMPLED) && call->arguments[i].reads)
            reject(verifier, "an index could measure the distance to a hidden row");
    }
}

static void apply_operator(struct call *call, oid id, bool is_key, struct effects *whole)
{
    const struct catalog *catalog = call->scope->verifier->catalog;
    const struct operator_entry *entry = catalog_operator_by_id(catalog, id);
    bool is_total = is_key || (entry && total_operator(call, entry, whole));
    apply(call, entry ? entry->function : NULL, is_total, whole);
    if (entry)
        confirm_distance(call, entry);
    if (entry && entry->result == TYPE_BOOL && call->count == 2)
        whole->traits |=
            conditions_estimate_traits(catalog, entry->name, is_total, call->arguments) |
            index_keys_traits(entry->name, call->arguments);
}

void calls_apply_operator(struct call *call, oid id, struct effects *whole)
{
    apply_operator(call, id, false, whole);
}

void calls_apply(struct call *call, const struct node *node, struct effects *whole)
{
    const struct catalog *catalog = call->scope->verifier->catalog;
    if (node_is(node, T_SCALARARRAYOPEXPR)) {
        struct effects *array = &call->arguments[1];
        const struct type *type = catalog_base_entry(catalog, array->type);
        array->type = type ? type->element : 0;
        call->nodes[1] = NULL;
        /* The planner has statistics for a column's elements, and tries even equality on them. */
        if ((array->traits & SAMPLED) && !call->arguments[0].is_opaque)
            whole->traits |= ESTIMATED;
    }
    if (node_is(node, T_NULLIFEXPR) && catalog->server_version < 140000)
        whole->traits |= VARIES; /* it is not folded there */
    if (node_field(node, F_opno)) {
        apply_operator(call, node_number(node, F_opno), node->marks & MARK_TOTAL, whole);
        whole->digits = node_is(node, T_NULLIFEXPR) ? call->arguments[0].digits : whole->digits;
        return;
    }
    const struct function *function = catalog_function_by_id(catalog, token_number(node->first));
    bool sorts = node_field(node, F_aggorder) || node_field(node, F_aggdistinct);
    bool is_total =
        function && total_function(call, function, whole) &&
        (!sorts ||
         (call->count == 1 && total_comparison(catalog, call->arguments[0].type, call->collation)));
    apply(call, function, is_total, whole);
    /* Some have a support function, which estimates them as it would an operator. */
    if (function && function->result == TYPE_BOOL && call->count >= 2)
        whole->traits |=
            conditions_estimate_traits(catalog, function->name, is_total, call->arguments) |
            index_keys_traits(function->name, call->arguments);
}

void calls_convert_by_text(const struct verifier *verifier, const struct node *node,
                           struct effects *value)
{
    struct effects result = {.cost = value->cost,
                             .is_opaque =
                                 value->is_opaque && node_number(node, F_resulttype) != TYPE_BOOL};
    effects_add(verifier->arena, &result, value);
    if (!total_output(verifier->catalog, value->type, node_number(node, F_resulttype)))
        effects_fail(verifier->arena, &result);
    /* An enum's output function is only stable, so the planner leaves it for later. */
    result.traits |= value->type >= FIRST_USER_OID ? VARIES : 0;
    result.cost = value->cost + 1;
    *value = result;
}
