/*
 * Guarantees that a key which passes points to no row, or to one that is the tenant's and stays so:
 * a stored row that is locked, or one that the statement writes. Assumes that the walk confirms the
 * filter of each stored row that is looked up, and the checks of each other write.
 *
 *     EXISTS (SELECT FROM customers WHERE id = 3 AND tenant_id = 7)
 *
 * is not enough. It reads a snapshot, since which another tenant may have come to hold customer 3.
 */
#include "verify/writes_parents.h"

#include <string.h>

#include "plan/deferred_keys.h"
#include "policy/implied_keys.h"
#include "policy/key_safety.h"
#include "policy/ownership.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/walk.h"
#include "verify/writes_effects.h"
#include "verify/writes_new_parents.h"
#include "verify/writes_policy.h"

/* With no other condition, a lookup tells nothing of a parent that is out of reach. */
static void admit_parent(const struct scope *lookup, const struct foreign_key *key)
{
    struct scan *scan = outline_sole_scan(lookup);
    struct conjuncts tests = node_conjuncts(lookup->verifier->arena, outline_where(lookup));
    if (!scan || !key || tests.count != key->column_count + 1 ||
        node_count(node_field(lookup->query, F_targetList)) > key->has_period ||
        !outline_has_only(lookup, F_rowMarks))
        return;
    scan->rte->marks |= MARK_PARENT;
    struct node *filter = tests.items[key->column_count];
    if (filter_subject(scan->scope, filter) == scan && node_is(filter, T_SUBLINK))
        admit_parent(outline_sublink(scan->scope, filter), ownership_parent_key(scan->relation));
}

/* A row that the statement has changed cannot be locked, which a key into its own table meets. */
static bool finds_parents(struct claim *claim, struct scope *lookup)
{
    struct scan *scan = outline_sole_scan(lookup);
    /* claim_ties() comes last, since it exempts from the walk whatever it compares. */
    if (!scan || !outline_has_only(lookup, F_rowMarks) ||
        !(scan->relation ? filter_scans_parent(scan->rte, claim->key)
                         : are_written_parents(claim, outline_scan(scan))) ||
        !claim_ties(claim, (struct term){lookup, outline_where(lookup)}, scan))
        return false;
    if (!scan->relation)
        return true;
    if (claim_is_of_owning_key(claim) && !filter_finds_writable(lookup))
        return false;
    admit_parent(lookup, claim->key);
    bool locks = node_field(lookup->query, F_rowMarks) != NULL;
    claim->has_tried_lock |= locks;
    return locks ||
           (claim->has_tried_lock && !claim_is_of_owning_key(claim) &&
            claim->key->role == KEY_POINTS && key_points_into(claim->key, claim->store->table));
}

static struct scope *arm_of(const struct scope *query, const struct node *arm)
{
    struct scan *scan = scope_scan(query, node_number(arm, F_rtindex));
    return scan ? outline_scan(scan) : outline_query(query->verifier, NULL, NULL);
}

/* Under PERIOD: whether each row of the query, or of this arm of it, is a parent's period. */
static bool gives_periods(struct claim *claim, struct scope *query, const struct node *arm)
{
    arm = arm ? arm : node_field(query->query, F_setOperations);
    if (node_is(arm, T_SETOPERATIONSTMT))
        return gives_periods(claim, query, node_field(arm, F_larg)) &&
               gives_periods(claim, query, node_field(arm, F_rarg));
    if (arm)
        return gives_periods(claim, arm_of(query, arm), NULL);
    struct scan *scan = outline_sole_scan(query);
    size_t count = claim->key->column_count;
    if (!scan)
        return false;
    if (!outline_where(query))
        return outline_passes_columns(query, scan, 1) &&
               gives_periods(claim, outline_scan(scan), NULL);
    struct term period = {query,
                          node_field(node_first(node_field(query->query, F_targetList)), F_expr)};
    return term_is_column(period, scan,
                          scan->relation ? claim->key->parent_columns[count - 1]->number
                                         : (int64_t)count) &&
           finds_parents(claim, query);
}

/* `<period> <@ (SELECT range_agg(<period>) FROM <parents>)` */
static bool is_covered(struct claim *claim, struct term test)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct operator_entry *entry =
        catalog_operator_by_id(verifier->catalog, node_number(test.node, F_opno));
    const struct node *link = node_argument(test.node, 1);
    struct scope *query =
        outline_sublink(test.scope, node_is_sublink(link, EXPR_SUBLINK) ? link : NULL);
    struct scan *periods = outline_sole_scan(query);
    const struct node *sum = node_field(node_first(node_field(query->query, F_targetList)), F_expr);
    size_t last = claim->key->column_count - 1;
    return entry && entry->id < FIRST_USER_OID && strcmp(entry->name, "<@") == 0 && periods &&
           calls_built_in(verifier, sum, "range_agg") &&
           term_is_column((struct term){query, node_field(node_argument(sum, 0), F_expr)}, periods,
                          1) &&
           value_has_copy(&claim->values[last], claim->key->columns[last],
                          (struct term){test.scope, node_argument(test.node, 0)}) &&
           gives_periods(claim, outline_scan(periods), NULL);
}

/* `<value> IS NULL`, or `NULLIF(<value>, <the row's own>) IS NULL`. */
static bool is_null_or_kept(const struct claim *claim, struct term test)
{
    const struct foreign_key *key = claim->key;
    struct term value = {test.scope, node_field(test.node, F_arg)};
    if (node_is(value.node, T_NULLIFEXPR) && claim->store->updates && key->column_count == 1) {
        struct term current = {test.scope, without_implicit_casts(node_argument(value.node, 1))};
        if (filter_is_key_operator(test.scope->verifier, value.node, key, 0) &&
            term_is_column(current, claim->store->target,
                           claim_on(claim, claim->store->target).values[0].number))
            value.node = without_implicit_casts(node_argument(value.node, 0));
    }
    for (size_t i = 0; i < key->column_count; i++) {
        if (claim_takes_null(claim, i) && value_has_copy(&claim->values[i], key->columns[i], value))
            return node_number(test.node, F_nulltesttype) == IS_NULL;
    }
    return false;
}

/* `textlike(set_config(<missed>, current_setting(<deferred>, true), true), '%<its label>%')` */
static bool leaves_check_to_proxy(const struct claim *claim, struct node *test)
{
    const struct verifier *verifier = claim->store->scope->verifier;
    const struct node *copy = node_argument(test, 0);
    const struct node *list = node_argument(copy, 1);
    bool holds = calls_built_in(verifier, copy, "set_config") && key_can_wait(claim->key) &&
                 calls_built_in(verifier, list, "current_setting") &&
                 constant_is_text(verifier, node_argument(copy, 0), MISSED_KEYS) &&
                 constant_is_text(verifier, node_argument(list, 0), DEFERRED_KEYS) &&
                 constant_datum(verifier, node_argument(copy, 2)) &&
                 constant_datum(verifier, node_argument(list, 1)) &&
                 constant_is_text(verifier, node_argument(test, 1),
                                  arena_printf(verifier->arena, "%%%s%%",
                                               deferred_key_label(verifier->arena, claim->key)));
    test->marks |= holds ? MARK_COPY : 0;
    return holds;
}

static bool proves(struct claim *claim, struct term test)
{
    const struct store *store = claim->store;
    if (node_is_connective(test.node, "or")) {
        FOR_EACH(arm, node_field(test.node, F_args)) {
            if (!proves(claim, (struct term){test.scope, arm}))
                return false;
        }
        return true;
    }
    if (is_false(test.scope->verifier, test.node))
        return true;
    if (claim->key->role == KEY_CONDITIONS)
        return claim_meets_conditions(claim, test);
    if (node_is(test.node, T_NULLTEST))
        return is_null_or_kept(claim, test);
    if (claim->key->role == KEY_UNHELD && node_is_connective(test.node, "and"))
        return claim_is_unheld(claim, test);
    if (calls_built_in(test.scope->verifier, test.node, "textlike"))
        return leaves_check_to_proxy(claim, test.node);
    if (!claim->key->parent->ownership)
        return store->updates && claim_ties(claim, test, store->target);
    if (claim->key->has_period)
        return is_covered(claim, test);
    return node_is_sublink(test.node, EXISTS_SUBLINK) &&
           finds_parents(claim, outline_sublink(test.scope, test.node));
}

/* `NOT EXISTS (SELECT FROM (<copies> EXCEPT <written parents>) k WHERE (<test>) IS NOT TRUE)` */
static struct copies tested_copies(const struct claim *outer, struct term test)
{
    struct scope *query = outline_not_exists(test.scope, test.node);
    struct scan *rows = outline_sole_scan(query);
    const struct node *where = outline_where(query);
    if (!rows || rows->relation || !outline_has_only(query, F_NONE) ||
        node_number(where, F_booltesttype) != IS_NOT_TRUE)
        return (struct copies){0};
    struct scope *set = outline_scan(rows);
    struct claim claim = claim_on(outer, rows);
    const struct node *arm = node_field(set->query, F_setOperations);
    bool holds = outer->key->role == KEY_POINTS &&
                 proves(&claim, (struct term){query, node_field(where, F_arg)}) &&
                 (!arm || outline_has_only(set, F_setOperations));
    for (; holds && node_is(arm, T_SETOPERATIONSTMT); arm = node_field(arm, F_larg))
        holds = node_number(arm, F_op) == SETOP_EXCEPT &&
                claim_groups_as_parent(outer, node_field(arm, F_groupClauses)) &&
                are_written_parents(outer, arm_of(set, node_field(arm, F_rarg)));
    return holds ? copies_in(outer, arm ? arm_of(set, arm) : set) : (struct copies){0};
}

/* It is left alone, points nowhere, or is the proposed row's key, which has had its own test. */
static bool needs_no_test(const struct claim *claim)
{
    const struct store *store = claim->store;
    const struct foreign_key *key = claim->key;
    const struct scan *excluded = scope_scan(
        store->scope, node_number(node_field(store->scope->query, F_onConflict), F_exclRelIndex));
    bool is_kept = true;
    bool is_proposed = excluded != NULL;
    bool has_defaults = key_is_sealed(key); /* which are the schema's choice */
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = relation_column(store->table, key->columns[i]->name);
        const struct value *value = &claim->values[i];
        if (column && claim_takes_null(claim, i) && value_is_null(value, column))
            return true;
        is_kept &= !value->is_assigned;
        is_proposed &= column && value->kind == VALUE_COLUMN && value->scan == excluded &&
                       value->number == column->number;
        has_defaults =
            has_defaults && column && value_is_default(store->scope->verifier, value, column);
    }
    return is_kept || is_proposed || has_defaults;
}

/* One row may carry the test of itself and of later rows, whose copies are in the same order. */
bool parents_are_checked(const struct store *store, const struct foreign_key *key)
{
    struct copies tested = {0};
    for (size_t i = 0; i < store->rows.count; i++) {
        const struct row *row = &store->rows.items[i];
        struct claim claim = claim_of(store, key, row, key->columns);
        bool is_proved = false;
        for (size_t n = 0; n < row->checked.count; n++) {
            struct copies copies = tested_copies(&claim, row->checked.items[n]);
            struct copies first = copies;
            tested = copies_next(&first, &claim, key->columns) ? copies : tested;
            claim.has_tried_lock = false;
            is_proved |= proves(&claim, row->checked.items[n]);
        }
        if (!is_proved && !copies_next(&tested, &claim, key->columns) && !needs_no_test(&claim))
            return false;
    }
    return true;
}

bool parents_are_locked(const struct store *store, const struct foreign_key *key, struct node *test)
{
    struct claim claim = claim_on(&(struct claim){store, key, .needs_parent = true}, store->target);
    return proves(&claim, (struct term){store->scope, test});
}
