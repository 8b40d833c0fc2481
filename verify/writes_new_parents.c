#include "verify/writes_new_parents.h"

#include <string.h>

#include "verify/constants.h"
#include "verify/filters.h"

static bool intercepts_rows(const struct relation *table)
{
    bool intercepts = table->has_before_insert_trigger || table->rules.count;
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++)
        intercepts |= intercepts_rows(table->children.items[i]);
    return intercepts;
}

/* Whether the key of each proposed row is the tenant's, once the statement has succeeded. */
static bool stores_each_row(const struct store *store, const struct foreign_key *key)
{
    const struct node *conflict = node_field(store->scope->query, F_onConflict);
    size_t named = 0;
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = relation_column(store->table, key->parent_columns[i]->name);
        const struct node *element = node_first(node_field(conflict, F_arbiterElems));
        while (element && column &&
               !term_is_column((struct term){store->scope, node_field(element, F_expr)},
                               store->target, column->number))
            element = element->next;
        named += element != NULL;
    }
    return node_number(store->scope->query, F_commandType) == CMD_INSERT && !store->updates &&
           key->role == KEY_POINTS && key_points_into(key, store->table) &&
           !intercepts_rows(store->table) && !key->has_period &&
           (!conflict || (node_field(conflict, F_onConflictSet) && named == key->column_count));
}

/*
 * The keys of this INSERT's own rows, but for those that any tenant has stored. Looking for these
 * tells no more than the key's unique index is about to.
 */
static bool are_own_rows(const struct claim *claim, struct scope *query, struct scan *rows)
{
    const struct store *store = claim->store;
    const struct foreign_key *key = claim->key;
    struct scope *lookup = outline_not_exists(query, outline_where(query));
    struct scan *stored = outline_sole_scan(lookup);
    struct claim own = claim_on(claim, rows);
    if (!stores_each_row(store, key) || !outline_passes_columns(query, rows, key->column_count) ||
        !stored || !filter_scans_parent(stored->rte, key) || !outline_has_only(lookup, F_NONE) ||
        node_field(lookup->query, F_targetList) ||
        node_conjuncts(query->verifier->arena, outline_where(lookup)).count != key->column_count ||
        !claim_ties(&own, (struct term){lookup, outline_where(lookup)}, stored))
        return false;
    struct copies copies = copies_in(claim, outline_scan(rows));
    for (size_t i = 0; copies.row && i < store->rows.count; i++) {
        own = claim_of(store, key, &store->rows.items[i], key->parent_columns);
        copies_next(&copies, &own, key->parent_columns);
    }
    stored->rte->marks |= copies.scope && !copies.row ? MARK_ALL_ROWS : 0;
    return copies.scope && !copies.row;
}

/* The same for another INSERT of the statement, which the server always runs to its end. */
static bool are_rows_of(const struct claim *outer, struct scope *parent, struct node *insert,
                        struct scope *query, struct scan *rows)
{
    struct store store = {.scope = outline_query(query->verifier, parent, insert)};
    store.target = scope_scan(store.scope, node_number(insert, F_resultRelation));
    store.table = store.target ? store.target->relation : NULL;
    if (!store.table || !stores_each_row(&store, outer->key) ||
        intercepts_rows(outer->store->table))
        return false;
    values_read(&store, insert, F_targetList);
    struct claim claim = *outer;
    claim.store = &store;
    return are_own_rows(&claim, query, rows);
}

static bool are_new_rows(const struct claim *claim, struct scope *query, struct scan *rows)
{
    struct scope *top = claim->store->scope->parent;
    bool holds = are_own_rows(claim, query, rows) ||
                 (top && are_rows_of(claim, top->parent, top->query, query, rows));
    FOR_EACH(cte, top ? node_field(top->query, F_cteList) : NULL)
        holds = holds || are_rows_of(claim, top, node_field(cte, F_ctequery), query, rows);
    return holds;
}

/* An heir's row may have a key that is another tenant's in the table itself. */
static bool returns_column(struct scope *write, struct node *node, const struct column *column)
{
    const struct scan *target = scope_scan(write, node_number(write->query, F_resultRelation));
    const struct relation *table = target->relation;
    if (table->kind != 'p' && table->children.count && node_number(target->rte, F_inh)) {
        const struct node *test = node_field(node_argument(node, 0), F_expr);
        const struct node *id = constant_datum(write->verifier, node_argument(test, 1));
        if (!id || id->length < sizeof table->id ||
            memcmp(id->text, &table->id, sizeof table->id) != 0 ||
            node_number(test, F_opno) != OID_EQUALS ||
            !term_is_column((struct term){write, node_argument(test, 0)}, target,
                            TABLEOID_COLUMN) ||
            node_argument(node, 1) || !constant_is_null(node_field(node, F_defresult)))
            return false;
        node = without_implicit_casts(node_field(node_argument(node, 0), F_result));
    }
    column = relation_column(table, column->name);
    return column && term_is_column((struct term){write, node}, target, column->number);
}

bool are_written_parents(const struct claim *claim, struct scope *query)
{
    struct scan *rows = outline_sole_scan(query);
    if (!rows || !outline_has_only(query, F_NONE))
        return false;
    struct scope *write = outline_scan(rows);
    const struct scan *target = scope_scan(write, node_number(write->query, F_resultRelation));
    if (!target)
        return are_new_rows(claim, query, rows);
    /* EXCEPT would take a null for the parent of a null. */
    const struct node *where = outline_where(query);
    bool holds = key_points_into(claim->key, target->relation) &&
                 node_number(where, F_nulltesttype) == IS_NOT_NULL;
    for (size_t i = 0; holds && i < claim->key->column_count; i++) {
        struct node *var = node_field(node_item(node_field(query->query, F_targetList), i), F_expr);
        int64_t number = node_number(var, F_varattno);
        const struct node *returned =
            node_item(node_field(write->query, F_returningList), number - 1);
        holds = term_is_column((struct term){query, var}, rows, number) &&
                term_is_column((struct term){query, node_argument(node_field(where, F_arg), i)},
                               rows, number) &&
                returns_column(write, node_field(returned, F_expr), claim->key->parent_columns[i]);
    }
    return holds;
}
