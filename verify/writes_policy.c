#include "verify/writes_policy.h"

#include "policy/implied_keys.h"
#include "policy/key_safety.h"
#include "policy/ownership.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/policy.h"

struct new_row {
    const struct claim *claim;
    struct scope *scope;
};

static bool is_new_value(const void *context, struct node *var, const struct column *column)
{
    const struct new_row *row = context;
    size_t i = 0;
    while (row->claim->key->columns[i] != column)
        i++;
    return value_has_copy(&row->claim->values[i], column, (struct term){row->scope, var});
}

bool claim_meets_conditions(const struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct ownership *own = claim->store->table->ownership;
    struct new_row row = {claim, outline_sublink(test.scope, test.node)};
    const struct node *both = outline_where(row.scope);
    const struct node *unshared = node_argument(both, 0);
    return node_is_sublink(test.node, EXISTS_SUBLINK) && outline_has_only(row.scope, F_NONE) &&
           node_is_connective(both, "and") &&
           node_number(unshared, F_booltesttype) == IS_NOT_TRUE &&
           (!own->shared_when || policy_matches(verifier, node_field(unshared, F_arg),
                                                own->shared_when, is_new_value, &row)) &&
           (!own->visible_when || policy_matches(verifier, node_argument(both, 1),
                                                 own->visible_when, is_new_value, &row));
}

/* `starts_with(current_setting('transaction_isolation'), 'read')` */
static bool has_new_snapshot(const struct verifier *verifier, const struct node *test)
{
    const struct node *setting = node_argument(test, 0);
    return calls_built_in(verifier, test, "starts_with") &&
           calls_built_in(verifier, setting, "current_setting") &&
           constant_is_text(verifier, node_argument(setting, 0), "transaction_isolation") &&
           constant_is_text(verifier, node_argument(test, 1), "read");
}

bool claim_is_unheld(const struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct column *column =
        relation_column(claim->store->table, claim->key->columns[0]->name);
    const struct node *part = node_argument(test.node, 0);
    for (size_t i = 0; i < claim->key->holders.count; i++, part = part->next) {
        struct claim held = *claim;
        held.key = claim->key->holders.items[i];
        struct scope *lookup = outline_not_exists(test.scope, part);
        struct scan *scan = outline_sole_scan(lookup);
        if (!scan || scan->relation != held.key->parent || !node_number(scan->rte, F_inh) ||
            node_field(scan->rte, F_tablesample) || !outline_has_only(lookup, F_NONE) ||
            node_field(lookup->query, F_targetList) || !node_is(outline_where(lookup), T_OPEXPR) ||
            !claim_ties(&held, (struct term){lookup, outline_where(lookup)}, scan))
            return false;
        scan->rte->marks |= MARK_ALL_ROWS;
    }
    if (has_new_snapshot(verifier, part))
        return !key_has_unseen_holders(claim->key);
    return column && (value_is_default(verifier, &claim->values[0], column) ||
                      (column->identity &&
                       calls_built_in(verifier, claim->values[0].origin.node, "nextval")));
}
