/*
 * Guarantees that a write changes, locks and returns only the tenant's rows, and that each row
 * which it stores is the tenant's and points only to the tenant's rows. A check has to be part of
 * the value that is stored, so that no constraint or trigger sees the row before it. In
 *
 *     INSERT INTO lines (order_id, line) VALUES (3, 1) RETURNING <a check>
 *
 * a unique violation would first tell what order 3 holds. Assumes that triggers do what their
 * authors meant.
 */
#include "verify/writes.h"

#include <string.h>

#include "policy/key_safety.h"
#include "policy/ownership.h"
#include "verify/columns.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/walk.h"
#include "verify/writes_conflicts.h"
#include "verify/writes_effects.h"
#include "verify/writes_parents.h"

struct keys {
    const struct foreign_key **items;
    size_t count;
};

static struct scan *target_of(const struct scope *scope)
{
    return scope_scan(scope, node_number(scope->query, F_resultRelation));
}

static const struct relation *whole_table(const struct relation *table)
{
    return partition_parent(table) ? whole_table(partition_parent(table)) : table;
}

/* A key that pairs the tenant columns keeps to one tenant, but the server checks it last of all. */
static bool needs_check(struct verifier *verifier, const struct foreign_key *key)
{
    const struct relation *above = partition_parent(key->child);
    for (size_t i = 0; above && above->ownership && i < above->key_count; i++) {
        if (above->keys[i].enforced && foreign_keys_match(&above->keys[i], key))
            return false; /* a partition's copy */
    }
    if (!key->enforced || !key->parent->ownership || !key_pairs_tenants(key))
        return key_is_sealed(key) || (key->enforced && key->parent->ownership);
    const struct relation *table = whole_table(key->child);
    bool is_seen = effects_show_row(verifier, table, EVENT_INSERT, NULL) ||
                   (key->deferrable && effects_show_row(verifier, table, EVENT_DELETE, NULL));
    for (size_t i = 0; i < key->column_count; i++)
        is_seen |= key->columns[i] != ownership_tenant_column(key->child) &&
                   effects_show_row(verifier, table, EVENT_UPDATE, key->columns[i]);
    return is_seen && key->column_count > 1 && !relation_accepts(key->child, key->name);
}

/* `textregexeq(concat(<value>), '[0-9]{255}') IS FALSE`, since GiST's error could quote a bound. */
static bool is_short(const struct store *store, const struct row *row, const struct column *column)
{
    const struct verifier *verifier = store->scope->verifier;
    const struct value *value = row_value(store, row, column);
    for (size_t i = 0; value && i < row->checked.count; i++) {
        struct term test = row->checked.items[i];
        const struct node *match = node_field(test.node, F_arg);
        const struct node *text = node_field(node_argument(match, 0), F_arg);
        const char *pattern = constant_text(verifier, node_argument(match, 1));
        struct column any_type = *column;
        any_type.type = node_type(node_argument(text, 0));
        any_type.typmod = -1;
        test.node = node_argument(text, 0);
        if (node_number(row->checked.items[i].node, F_booltesttype) == IS_FALSE && pattern &&
            strcmp(pattern, "[0-9]{255}") == 0 && calls_built_in(verifier, match, "textregexeq") &&
            calls_built_in(verifier, text, "concat") && !node_argument(text, 1) &&
            (value_has_copy(value, column, test) || value_has_copy(value, &any_type, test)))
            return true;
    }
    return !value || !value->is_assigned || column->generated || value->kind == VALUE_DEFAULT ||
           value_is_null(value, column);
}

/* A row can land in any partition, and an UPDATE reaches the rows of heirs. */
static void confirm_table(const struct store *store, const struct relation *table,
                          struct keys *checked)
{
    struct verifier *verifier = store->scope->verifier;
    for (size_t i = 0; i < table->key_count; i++) {
        if (needs_check(verifier, &table->keys[i]))
            LIST_ADD(verifier->arena, *checked, &table->keys[i]);
    }
    for (size_t i = 0; i < table->policy_keys.count; i++)
        LIST_ADD(verifier->arena, *checked, table->policy_keys.items[i]);
    for (size_t i = 0; i < table->column_count; i++) {
        for (size_t n = 0; table->columns[i].in_numrange_gist && n < store->rows.count; n++) {
            if (!is_short(store, &store->rows.items[n], &table->columns[i]))
                reject(verifier, "the length of %s is not checked", table->columns[i].name);
        }
    }
    bool has_more =
        table->kind == 'p' || (store->updates && node_number(store->target->rte, F_inh));
    for (size_t i = 0; has_more && i < table->children.count; i++)
        confirm_table(store, table->children.items[i], checked);
}

static void confirm_tenant(const struct store *store, const struct column *column)
{
    struct verifier *verifier = store->scope->verifier;
    for (size_t i = 0; column && i < store->rows.count; i++) {
        const struct value *value = row_value(store, &store->rows.items[i], column);
        if (value->is_assigned &&
            (value->kind != VALUE_EXPRESSION || !constant_is_tenant(verifier, value->origin.node)))
            reject(verifier, "%s.%s could get another value than the tenant", store->table->name,
                   column->name);
    }
}

static void confirm_store(struct store store, const struct node *owner, enum field list)
{
    struct verifier *verifier = store.scope->verifier;
    const struct relation *table = store.table;
    values_read(&store, owner, list);
    if (!store.updates)
        effects_confirm(store.target, EVENT_INSERT, NULL);
    FOR_EACH(target, store.updates ? node_field(owner, list) : NULL) {
        for (size_t i = 0; !node_number(target, F_resjunk) && i < table->column_count; i++) {
            if (table->columns[i].number == node_number(target, F_resno))
                effects_confirm(store.target, EVENT_UPDATE, &table->columns[i]);
        }
    }
    FOR_EACH(target, node_field(owner, list)) {
        if (!node_number(target, F_resjunk) &&
            (!table->column_count ||
             node_number(target, F_resno) > table->columns[table->column_count - 1].number))
            reject_as_unknown(verifier, "a column");
    }
    columns_confirm_store(&store);
    confirm_tenant(&store, ownership_tenant_column(table));
    struct keys checked = {0};
    if (ownership_parent_key(table))
        LIST_ADD(verifier->arena, checked, ownership_parent_key(table));
    if (table->ownership->conditions)
        LIST_ADD(verifier->arena, checked, table->ownership->conditions);
    confirm_table(&store, whole_table(table), &checked);
    for (size_t i = 0; i < checked.count; i++) {
        if (!parents_are_checked(&store, checked.items[i]))
            reject(verifier, "%s%s is not checked",
                   checked.items[i]->role == KEY_POINTS ? "foreign key " : "",
                   checked.items[i]->name);
    }
    if (owner == store.scope->query && !store.updates)
        conflicts_confirm(&store, checked.items, checked.count);
}

/* Of `CASE WHEN <the target's filter> AND ... THEN ... ELSE ... END`, those conditions; or none. */
static struct conjuncts guard_of(struct scope *scope, const struct node *node)
{
    bool is_guard =
        node_is(node, T_CASEEXPR) && !node_field(node, F_arg) && !node_argument(node, 1);
    struct conjuncts tests = node_conjuncts(
        scope->verifier->arena, is_guard ? node_field(node_argument(node, 0), F_expr) : NULL);
    return tests.count && filter_subject(scope, tests.items[0]) == target_of(scope)
               ? tests
               : (struct conjuncts){0};
}

/*
 * The row that an upsert meets can be anyone's, and newer than the snapshot. Skipping another
 * tenant's would let one statement test thousands of guesses, so it has to be an error.
 */
static void confirm_upsert(struct store store, const struct node *conflict)
{
    struct verifier *verifier = store.scope->verifier;
    const struct node *where = node_field(conflict, F_onConflictWhere);
    const struct foreign_key *key = ownership_parent_key(store.table);
    struct conjuncts guard = guard_of(store.scope, where);
    bool is_current = !key;
    for (size_t i = 0; key && i < guard.count; i++)
        is_current |= parents_are_locked(&store, key, guard.items[i]);
    if (!guard.count || !is_current || !is_failure(verifier, node_field(where, F_defresult)))
        reject(verifier, "an upsert could meet a hidden row of %s", store.table->name);
    store.updates = true;
    verifier->verdict.runs_code |= (store.table->trigger_events & EVENT_UPDATE) != 0;
    if (!is_false(verifier, node_field(node_argument(where, 0), F_result)))
        confirm_store(store, conflict, F_onConflictSet);
}

/* `owner` is the query, or one action of a MERGE. */
static void confirm_action(struct store store, const struct node *owner)
{
    int64_t command = node_number(owner, F_commandType);
    store.updates = command == CMD_UPDATE;
    if (command == CMD_INSERT || command == CMD_UPDATE)
        confirm_store(store, owner, F_targetList);
    else if (command == CMD_DELETE && store.table->deletes_tied_by)
        reject(store.scope->verifier, "a DELETE from %s may tell a concealed key",
               store.table->name);
    else if (command == CMD_DELETE)
        effects_confirm(store.target, EVENT_DELETE, NULL);
    else if (command != CMD_MERGE && owner == store.scope->query)
        reject(store.scope->verifier, "an unknown kind of statement");
    FOR_EACH(action, node_field(owner, F_mergeActionList))
        confirm_action(store, action);
    if (node_number(node_field(owner, F_onConflict), F_action) > ONCONFLICT_NOTHING)
        confirm_upsert(store, node_field(owner, F_onConflict));
}

static void mark_copies(const struct verifier *verifier, struct node *node, const struct node *tree)
{
    node->marks |= is_like_stored(verifier, node, tree) ? MARK_TABLES_CODE : 0;
    FOR_EACH(child, node)
        mark_copies(verifier, child, tree);
}

/* A check spells out a default, and DO NOTHING an index, whose functions a client may not call. */
static void admit_tables_code(const struct scope *scope, const struct relation *table)
{
    const struct verifier *verifier = scope->verifier;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        struct node *tree = stored_tree(verifier, column->default_tree);
        tree = without_casts_to(verifier->catalog, column, tree);
        if (tree && !node_is(tree, T_CONST) && !node_is(tree, T_VAR))
            mark_copies(verifier, scope->query, tree);
    }
    for (size_t i = 0; table->calls_functions && i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        struct conjuncts predicate =
            node_conjuncts(verifier->arena, stored_tree(verifier, key->predicate_tree));
        for (size_t n = 0; n < predicate.count; n++)
            mark_copies(verifier, scope->query, predicate.items[n]);
        FOR_EACH(tree, stored_tree(verifier, key->expression_trees))
            mark_copies(verifier, scope->query, tree);
    }
}

void writes_confirm(const struct scope *scope)
{
    struct verifier *verifier = scope->verifier;
    struct scope *outline = outline_query(verifier, scope->parent, scope->query);
    const struct scan *target = target_of(outline);
    verifier->verdict.writes = true;
    if (!verifier->request->may_write || verifier->request->tenant_count != 1)
        reject(verifier, "it writes, and the token may not");
    else if (!target || !target->relation || !relation_is_owned(target->relation))
        reject(verifier, "%s takes no writes", target ? scan_name(target) : "its target");
    if (is_rejected(verifier))
        return;
    LIST_ADD(verifier->arena, verifier->written, target->relation);
    admit_tables_code(outline, target->relation);
    confirm_action((struct store){outline, target, .table = target->relation}, scope->query);
}

/* What the server evaluates on any tenant's row. Where that is hidden, it must tell nothing. */
static void walk_unfiltered(struct scope *scope, struct node *condition)
{
    struct effects value = walk_expression(scope, condition);
    if (scans_have(value.carries, target_of(scope)) || scans_have(value.exposes, target_of(scope)))
        reject(scope->verifier, "a condition reads a hidden row of %s",
               scan_name(target_of(scope)));
    effects_add(scope->verifier->arena, &scope->late, &value);
}

/* The server joins the target to the source, and keeps all of the target's rows for BY SOURCE. */
static void walk_merge_statement(struct scope *scope, struct scan *target)
{
    struct arena *arena = scope->verifier->arena;
    const struct node *tree = node_field(scope->query, F_jointree);
    bool keeps_target = false;
    FOR_EACH(action, node_field(scope->query, F_mergeActionList)) {
        struct node *condition = node_field(action, F_qual);
        walk_into(scope, &scope->late, node_field(action, F_targetList));
        if (node_number(action, F_matchKind) != MERGE_NOT_MATCHED_BY_SOURCE) {
            walk_into(scope, &scope->late, condition);
            continue;
        }
        keeps_target = true;
        walk_unfiltered(scope, condition);
        if (guard_of(scope, condition).count != 1 ||
            !constant_is_null(node_field(condition, F_defresult)))
            reject(scope->verifier, "NOT MATCHED BY SOURCE takes in hidden rows");
    }
    struct node *on = node_field(scope->query, F_mergeJoinCondition);
    on = on ? on : node_field(tree, F_quals);
    struct conjuncts conditions = node_conjuncts(arena, on);
    for (size_t i = 0; keeps_target && i < conditions.count; i++) {
        if (filter_subject(scope, conditions.items[i]) != target)
            walk_unfiltered(scope, conditions.items[i]);
    }
    scope->is_in_outer_join = keeps_target;
    struct joined both = walk_joins(scope, node_first(node_field(tree, F_fromlist)), tree);
    both = (struct joined){scans_add(arena, both.all, target), scans_add(arena, NULL, target)};
    scope->is_in_outer_join = true;
    walk_conditions(scope, on, both, keeps_target ? AFTER_SCANS : AT_ANY_SCAN);
}

/* Only an upsert's guard, and its error, can meet a row that is not the tenant's. */
static void walk_conflict_guard(struct scope *scope, struct scan *target, const struct node *guard)
{
    struct effects test = walk_expression(scope, node_field(node_argument(guard, 0), F_expr));
    if (scans_have(test.exposes, target))
        reject(scope->verifier, "an upsert can fail on a hidden row of %s", scan_name(target));
    walk_unfiltered(scope, node_field(guard, F_defresult));
    target->hides_rows = false;
    walk_into(scope, &scope->late, node_field(node_argument(guard, 0), F_result));
}

/* `CASE WHEN <the target's filter> THEN ... WHEN <an error> THEN NULL END` */
static bool checks_target(struct scope *scope, const struct node *node, const struct scan *target)
{
    return node_is(node, T_CASEEXPR) && !node_field(node, F_arg) &&
           filter_subject(scope, node_field(node_argument(node, 0), F_expr)) == target &&
           is_failure(scope->verifier, node_field(node_argument(node, 1), F_expr));
}

/* Each value but DEFAULT is such a check, and there is one at least. */
static bool set_checks_target(struct scope *scope, const struct scan *target)
{
    const struct relation *table = target->relation;
    bool has_check = false;
    FOR_EACH(entry, node_field(scope->query, F_targetList)) {
        struct node *value = node_field(entry, F_expr);
        if (node_is(value, T_SETTODEFAULT))
            continue;
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].number == node_number(entry, F_resno))
                value = without_casts_to(scope->verifier->catalog, &table->columns[i], value);
        }
        if (node_number(entry, F_resjunk) || !checks_target(scope, value, target))
            return false;
        has_check = true;
    }
    return has_check;
}

/* Its first item is `(SELECT ... WHERE <such a check>)`. */
static bool returning_checks_target(struct scope *scope, const struct scan *target)
{
    const struct node *item =
        node_field(node_first(node_field(scope->query, F_returningList)), F_expr);
    struct scope *inner = outline_sublink(scope, item);
    return node_number(item, F_subLinkType) == EXPR_SUBLINK && !inner->scans.count &&
           outline_has_only(inner, F_NONE) && checks_target(inner, outline_where(inner), target);
}

/*
 * WHERE CURRENT OF writes the newest version of the cursor's row, which can be anyone's. The write
 * has to fail on a hidden one before anything else reads it. A rule would come before any check,
 * and a trigger could come before RETURNING.
 */
static bool checks_current_row(struct scope *scope, const struct scan *target, bool deletes)
{
    const struct relation *table = target->relation;
    for (size_t i = 0; i < table->rules.count; i++) {
        if (table->rules.items[i].event == (deletes ? EVENT_DELETE : EVENT_UPDATE))
            return false;
    }
    return deletes ? !relation_shows_deleted_rows(table) && returning_checks_target(scope, target)
                   : set_checks_target(scope, target);
}

void writes_walk(struct scope *scope)
{
    struct node *tree = node_field(scope->query, F_jointree);
    const struct node *conflict = node_field(scope->query, F_onConflict);
    struct scan *target = target_of(scope);
    struct scan *excluded = scope_scan(scope, node_number(conflict, F_exclRelIndex));
    int64_t command = node_number(scope->query, F_commandType);
    if (!target || is_rejected(scope->verifier))
        return;
    if (excluded)
        excluded->hides_rows = excluded->needs_filter = excluded->is_filtered_late = false;
    if (command == CMD_INSERT || (node_is(node_field(tree, F_quals), T_CURRENTOFEXPR) &&
                                  checks_current_row(scope, target, command == CMD_DELETE)))
        target->needs_filter = target->is_filtered_late = false;
    if (command == CMD_MERGE)
        walk_merge_statement(scope, target);
    else
        walk_joins(scope, tree, NULL);
    if (command == CMD_INSERT)
        walk_conflict_guard(scope, target, node_field(conflict, F_onConflictWhere));
    walk_into(scope, &scope->late, node_field(scope->query, F_targetList));
    FOR_EACH(field, conflict) {
        if (node_is_field(field, F_arbiterElems, F_arbiterWhere, F_onConflictSet))
            walk_into(scope, &scope->late, field);
    }
    effects_fail(scope->verifier->arena, &scope->late);
}
