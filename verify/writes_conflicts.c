/*
 * Guarantees that DO NOTHING skips no row because another tenant has stored its key: on its way to
 * the INSERT each row is looked up in every key that spans tenants, and fails if it meets such a
 * row. A lookup reads all tenants' rows, so it may hold only what the index itself compares. In
 *
 *     EXISTS (SELECT FROM customers c WHERE c.email = <proposed> AND c.name > 'm' AND <not ours>)
 *
 * the error would spell out a name.
 */
#include "verify/writes_conflicts.h"

#include <string.h>

#include "policy/key_lookup.h"
#include "policy/key_safety.h"
#include "policy/ownership.h"
#include "verify/conditions.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/writes_effects.h"

/* One side of a lookup: the table's rows, or else the proposed row. */
struct side {
    const struct store *store;
    const struct relation *table; /* that has the key: the one that is written, or a partition */
    const struct unique_key *key;
    struct scope *scope;
    const struct scan *stored;
    LIST_OF(struct node *) * copied; /* from the index's definition */
};

static bool is_expression(struct side *side, struct node *node, const struct node *tree);

static bool is_column(struct side *side, struct node *node, const struct column *column)
{
    const struct store *store = side->store;
    const struct column *own = relation_column(store->table, column->name);
    struct term term = {side->scope, node};
    if (!own || !node_is(node, T_VAR))
        return false;
    if (side->stored)
        return term_is_column(term, side->stored, own->number);
    if (!own->generated)
        return value_has_copy(row_value(store, &store->rows.items[0], own), own, term);
    struct term origin = value_of_copy(term, own).origin;
    struct side inner = *side;
    inner.scope = origin.scope;
    inner.table = store->table;
    struct node *tree = stored_tree(side->scope->verifier, own->default_tree);
    return origin.node && tree &&
           is_expression(&inner, origin.node,
                         without_casts_to(side->scope->verifier->catalog, own, tree));
}

static bool is_same_column(struct likeness *likeness, const struct node *var,
                           const struct node *stored)
{
    struct side *side = likeness->context;
    for (size_t i = 0; i < side->table->column_count; i++) {
        if (side->table->columns[i].number == node_number(stored, F_varattno))
            return is_column(side, (struct node *)var, &side->table->columns[i]);
    }
    return false;
}

static bool is_expression(struct side *side, struct node *node, const struct node *tree)
{
    struct likeness likeness = {side->scope->verifier, is_same_column, .context = side};
    if (!nodes_are_alike(&likeness, node, tree))
        return false;
    LIST_ADD(side->scope->verifier->arena, *side->copied, node);
    return true;
}

static struct node *without_collation(struct node *node)
{
    node = without_implicit_casts(node);
    return node_is(node, T_COLLATEEXPR) ? without_collation(node_field(node, F_arg)) : node;
}

static bool is_element(struct side *side, struct node *node, size_t position)
{
    const struct index_element *elements = side->key->elements.items;
    if (elements[position].column)
        return is_column(side, without_collation(node), elements[position].column);
    size_t index = 0;
    for (size_t i = 0; i < position; i++)
        index += !elements[i].column;
    struct node *trees = stored_tree(side->scope->verifier, side->key->expression_trees);
    return is_expression(side, without_collation(node), without_collation(node_item(trees, index)));
}

/* Whether all of the node was read from the copy of the partition's bounds at this offset. */
static bool is_read_from(struct side *side, struct node *node, int64_t start)
{
    const char *bounds = side->key->partition_sql;
    int64_t at = node_field(node, F_location) ? node_number(node, F_location) : -1;
    bool is_own = !node_is(node, T_VAR) && (!node_is(node, T_CONST) || constant_is_null(node) ||
                                            constant_datum(side->scope->verifier, node));
    for (size_t i = 0; !is_own && i < side->table->column_count; i++)
        is_own = strstr(bounds, side->table->columns[i].name) &&
                 is_column(side, node, &side->table->columns[i]);
    FOR_EACH(child, node)
        is_own = is_own && is_read_from(side, child, start);
    return is_own && (at < 0 || (at >= start && at < start + (int64_t)strlen(bounds)));
}

/* The server keeps no tree of a partition's bounds, so they are known by their text. */
static bool is_bound(struct side *side, struct node *node)
{
    const char *sql = side->scope->verifier->request->sql;
    const char *copy = strstr(sql, side->key->partition_sql);
    while (copy && !is_read_from(side, node, copy - sql))
        copy = strstr(copy + 1, side->key->partition_sql);
    return copy != NULL;
}

/* Whether these are the index's predicate and then its partition's bounds, or else just `true`. */
static bool select_entries(struct side *side, struct node *const *tests, size_t count, bool bounded)
{
    struct verifier *verifier = side->scope->verifier;
    const struct unique_key *key = side->key;
    struct conjuncts own =
        node_conjuncts(verifier->arena, stored_tree(verifier, key->predicate_tree));
    bool holds =
        count >= own.count + (bounded && key->partition_sql) && (own.count || !key->predicate_tree);
    for (size_t i = 0; holds && i < count; i++) {
        if (i < own.count)
            holds = is_expression(side, tests[i], own.items[i]);
        else if (bounded && key->partition_sql)
            holds = is_bound(side, tests[i]);
        else
            holds = constant_datum(verifier, tests[i]) && !is_false(verifier, tests[i]);
        LIST_ADD(verifier->arena, *side->copied, tests[i]);
    }
    return holds;
}

/* The column of the proposed row's query; a partial index's is `CASE WHEN <predicate> THEN ...`. */
static bool is_proposed(struct side *side, size_t position)
{
    struct node *node =
        node_field(node_item(node_field(side->scope->query, F_targetList), position), F_expr);
    if (!side->key->predicate_tree)
        return is_element(side, node, position);
    node = without_collation(node);
    const struct node *when = node_is(node, T_CASEEXPR) ? node_argument(node, 0) : NULL;
    struct conjuncts tests = node_conjuncts(side->scope->verifier->arena, node_field(when, F_expr));
    return select_entries(side, tests.items, tests.count, false) &&
           is_element(side, node_field(when, F_result), position);
}

/* `<stored> = <proposed>`, with `OR <stored> IS NULL AND <proposed> IS NULL` if nulls conflict. */
static bool conflicts(struct side *stored, const struct scan *proposed, struct node *test,
                      size_t position)
{
    const struct unique_key *key = stored->key;
    const struct node *equal = key->nulls_conflict ? node_argument(test, 0) : test;
    const struct node *nulls = node_argument(test, 1);
    bool holds = node_is(equal, T_OPEXPR) &&
                 node_number(equal, F_opno) == key->elements.items[position].operator_id &&
                 node_number(equal, F_inputcollid) == key->elements.items[position].collation &&
                 (!key->nulls_conflict ||
                  (node_is_connective(test, "or") && node_is_connective(nulls, "and") &&
                   !node_argument(test, 2) && !node_argument(nulls, 2)));
    for (size_t i = 0; holds && i < (key->nulls_conflict ? 4U : 2U); i++) {
        const struct node *null = node_argument(nulls, i % 2);
        struct node *operand = i < 2 ? node_argument(equal, i) : node_field(null, F_arg);
        holds = (i < 2 ||
                 (node_is(null, T_NULLTEST) && node_number(null, F_nulltesttype) == IS_NULL)) &&
                (i % 2 ? term_is_column((struct term){stored->scope, without_collation(operand)},
                                        proposed, (int64_t)position + 1)
                       : is_element(stored, operand, position));
    }
    LIST_ADD(stored->scope->verifier->arena, *stored->copied, test);
    return holds;
}

static bool gives_proposed_row(const struct scope *query)
{
    struct scan *scan = outline_sole_scan(query);
    return outline_has_only(query, F_NONE) &&
           (!query->scans.count ||
            (scan && !outline_where(outline_scan(scan)) && gives_proposed_row(scan->outline)));
}

/*
 * EXISTS (SELECT FROM <table>, (SELECT <elements> FROM <proposed row> WHERE <predicate>)
 *         WHERE <elements conflict> AND <predicate> AND (<filter>) IS NOT TRUE)
 *
 * One with IS TRUE reads only the tenant's rows, and is recognised for the sake of its marks.
 */
static bool looks_up(struct side stored, struct term test, bool finds_others)
{
    struct arena *arena = test.scope->verifier->arena;
    struct scope *lookup = stored.scope = outline_sublink(test.scope, test.node);
    struct conjuncts tests = node_conjuncts(arena, outline_where(lookup));
    size_t count = stored.key->elements.count;
    if (node_number(test.node, F_subLinkType) != EXISTS_SUBLINK || lookup->scans.count != 2 ||
        tests.count <= count || node_field(lookup->query, F_targetList) ||
        !outline_has_only(lookup, F_rowMarks))
        return false;
    struct scan *table = &lookup->scans.items[0];
    struct side proposed = stored;
    proposed.scope = outline_scan(&lookup->scans.items[1]);
    stored.stored = table;
    proposed.copied = stored.copied = ARENA_NEW(arena, __typeof__(*stored.copied));
    const struct node *filter = tests.items[tests.count - 1];
    struct conjuncts entries = node_conjuncts(arena, outline_where(proposed.scope));
    bool holds = table->relation == stored.store->table &&
                 key_can_be_looked_up(test.scope->verifier->catalog, stored.key) &&
                 node_number(table->rte, F_inh) == (table->relation->kind == 'p') &&
                 !node_field(table->rte, F_tablesample) && node_is(filter, T_BOOLEANTEST) &&
                 node_number(filter, F_booltesttype) == (finds_others ? IS_NOT_TRUE : IS_TRUE) &&
                 filter_subject(lookup, node_field(filter, F_arg)) == table &&
                 gives_proposed_row(proposed.scope) &&
                 select_entries(&stored, tests.items + count, tests.count - count - 1, true) &&
                 select_entries(&proposed, entries.items, entries.count, true);
    for (size_t i = 0; holds && i < count; i++)
        holds = conflicts(&stored, &lookup->scans.items[1], tests.items[i], i) &&
                is_proposed(&proposed, i);
    for (size_t i = 0; holds && i < stored.copied->count; i++)
        stored.copied->items[i]->marks |= MARK_COPY;
    table->rte->marks |= holds && finds_others ? MARK_ALL_ROWS : 0;
    return holds;
}

/* Each row has passed `CASE WHEN <lookup> THEN <an error> ... END`, in a nested query. */
static bool is_looked_up(struct side side)
{
    bool is_found = false;
    struct scan *from;
    for (struct scope *query = side.store->source; query && (from = outline_sole_scan(query));
         query = outline_scan(from)) {
        /* An aggregate makes a row out of none. */
        if (!outline_has_only(query, F_cteList, F_sortClause, F_windowClause))
            break;
        const struct node *where = outline_where(query);
        bool fails = !node_field(where, F_arg);
        FOR_EACH(when, node_is(where, T_CASEEXPR) ? node_field(where, F_args) : NULL) {
            fails &= is_failure(query->verifier, node_field(when, F_result));
            is_found |=
                looks_up(side, (struct term){query, node_field(when, F_expr)}, fails) && fails;
        }
    }
    return is_found;
}

static bool compares_as_equal(const struct unique_key *key, const struct column *column)
{
    for (size_t i = 0; i < key->elements.count; i++) {
        const struct index_element *element = &key->elements.items[i];
        if (element->column && element->is_equality &&
            strcmp(element->column->name, column->name) == 0)
            return true;
    }
    return false;
}

/* Rows that agree on the tenant column, or on a key that has been checked, have one owner. */
static bool spans_tenants(struct side side, const struct foreign_key *const *checked, size_t count)
{
    const struct column *tenant = side.store->table->ownership->is_narrowed
                                      ? NULL
                                      : ownership_tenant_column(side.store->table);
    for (const struct relation *part = side.table; tenant && partition_parent(part);
         part = partition_parent(part)) {
        const struct column *column = relation_column(partition_parent(part), tenant->name);
        if (part->is_partition_of_one_value && column && column->bounds_partitions)
            return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct foreign_key *key = checked[i];
        bool confines =
            key_confines_rows(side.store->table, key) &&
            (!side.key->nulls_conflict || key == ownership_parent_key(side.store->table));
        for (size_t n = 0; n < key->column_count; n++)
            confines &= compares_as_equal(side.key, key->columns[n]);
        if (confines)
            return false;
    }
    return !tenant || !compares_as_equal(side.key, tenant);
}

/*
 * The server simplifies both sides before it infers a key, so `(COALESCE(email))` names a plain
 * column, and a predicate may need no WHERE. An expression is therefore taken for any element.
 */
static bool may_be_inferred(struct side side, const struct node *conflict)
{
    const struct unique_key *key = side.key;
    const struct node *named = node_field(conflict, F_arbiterElems);
    if (!named)
        return !node_number(conflict, F_constraint) ||
               node_number(conflict, F_constraint) == key->constraint;
    uint64_t matched = 0;
    FOR_EACH(item, named) {
        const struct node *var = node_field(item, F_expr);
        uint64_t own = 0;
        for (size_t i = 0; i < key->elements.count; i++) {
            const struct column *column = key->elements.items[i].column;
            if (!node_is(var, T_VAR) || (column && column->number == node_number(var, F_varattno)))
                own |= UINT64_C(1) << i;
        }
        if (!own)
            return false;
        matched |= own;
    }
    return matched + 1 == UINT64_C(1) << key->elements.count && !key->is_exclusion;
}

static bool trigger_sets(const struct relation *table, const struct column *column)
{
    const struct column *own = relation_column(table, column->name);
    bool sets = own && own->set_by_trigger && !own->generated;
    for (size_t i = 0; column->generated && i < table->column_count; i++)
        sets |=
            table->columns[i].set_by_trigger && strstr(column->default_sql, table->columns[i].name);
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        sets |= trigger_sets(table->children.items[i], column);
    return sets;
}

/* Row security hides the other tenant's row from a lookup, and a trigger may change the key. */
static bool is_blind(struct side side)
{
    bool is_blind = side.table->has_row_security || side.store->table->has_row_security;
    for (size_t i = 0; i < side.key->columns.count; i++) {
        const struct column *column = side.key->columns.items[i];
        is_blind |=
            column != ownership_tenant_column(side.table) && trigger_sets(side.table, column);
    }
    return is_blind && !relation_accepts(side.table, side.key->name);
}

static void confirm_keys(const struct store *store, const struct relation *table,
                         const struct foreign_key *const *checked, size_t count)
{
    const struct node *conflict = node_field(store->scope->query, F_onConflict);
    bool has_target = node_field(conflict, F_arbiterElems) || node_number(conflict, F_constraint);
    for (size_t i = 0; i < table->unique_keys.count; i++) {
        struct side side = {store, table, .key = &table->unique_keys.items[i]};
        if (side.key->is_inherited && table != store->table)
            continue;
        bool is_screened = is_looked_up(side) && !is_blind(side);
        if (!is_screened && node_number(conflict, F_action) == ONCONFLICT_NOTHING &&
            (table == store->table || !has_target) && may_be_inferred(side, conflict) &&
            spans_tenants(side, checked, count))
            reject(store->scope->verifier, "DO NOTHING could skip a row on another tenant's %s",
                   side.key->name);
    }
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        confirm_keys(store, table->children.items[i], checked, count);
}

void conflicts_confirm(const struct store *store, const struct foreign_key *const *checked,
                       size_t count)
{
    confirm_keys(store, store->table, checked, count);
}
