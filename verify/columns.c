/*
 * Guarantees that only a filter, a key's check or a mask reads a hidden or masked column, and that
 * none is written, nor a column that a constraint compares with one. It assumes that the walk meets
 * each VAR that the server evaluates. Looking at the select list would not do:
 *
 *     SELECT id FROM users WHERE tenant_id = 7 ORDER BY password_hash
 */
#include "verify/columns.h"

#include "policy/concealed.h"
#include "policy/expression.h"
#include "policy/ownership.h"
#include "verify/conditions.h"
#include "verify/constants.h"

struct mask_match {
    struct scope *scope;
    const struct scan *scan;
    const struct policy_expression *mask;
    const struct node *first_var;
};

/* From PostgreSQL 18 on, a column that is grouped by is read from a scan of the groups. */
static bool is_masks_column(struct likeness *likeness, const struct node *var,
                            const struct node *stored)
{
    struct mask_match *match = likeness->context;
    /* In RETURNING, the old row and the new one are of the same scan. */
    match->first_var = match->first_var ? match->first_var : var;
    if (node_number(var, F_varreturningtype) != node_number(match->first_var, F_varreturningtype))
        return false;
    const struct scan *scan = scope_scan_of(match->scope, var, 0);
    size_t number = node_number(var, F_varattno);
    if (scan && node_number(scan->rte, F_rtekind) == RTE_GROUP) {
        var = node_item(node_field(scan->rte, F_groupexprs), number - 1);
        scan = scope_scan_of(scan->scope, var, 0);
    }
    size_t place = node_number(stored, F_varattno) - 1;
    return scan == match->scan && place < match->mask->columns.count &&
           node_number(var, F_varattno) == match->mask->columns.items[place]->number;
}

void columns_open(struct scan *scan)
{
    const struct verifier *verifier = scan->scope->verifier;
    /* A grouping set would null one input of a mask, and leave the stored value beside it. */
    if (node_field(scan->scope->query, F_groupingSets))
        return;
    for (size_t i = 0; scan->relation->conceals_columns && i < scan->relation->column_count; i++) {
        const struct policy_expression *mask = scan->relation->columns[i].mask;
        const struct node *query = mask ? stored_tree(verifier, mask->tree) : NULL;
        const struct node *test = node_field(node_field(query, F_jointree), F_quals);
        if (test)
            LIST_ADD(verifier->arena, scan->masks, (struct mask){mask, node_field(test, F_arg)});
    }
}

void columns_find_mask(struct scope *scope, struct node *node)
{
    for (const struct scope *at = scope; at; at = at->parent) {
        for (size_t i = 0; i < at->scans.count; i++) {
            const struct scan *scan = &at->scans.items[i];
            for (size_t n = 0; n < scan->masks.count; n++) {
                struct mask_match match = {scope, scan, .mask = scan->masks.items[n].expression};
                struct likeness likeness = {scope->verifier, is_masks_column, .context = &match};
                if (nodes_are_alike(&likeness, node, scan->masks.items[n].tree))
                    node->marks |= MARK_TABLES_CODE | MARK_POLICY;
            }
        }
    }
}

/* A key's check reads the tenant column of the row that is written, which holds just the tenant. */
static bool is_own_tenant(const struct effects *value)
{
    const struct scope *owner = value->table->scope;
    return value->column == ownership_tenant_column(value->table->relation) &&
           value->table == scope_scan(owner, node_number(owner->query, F_resultRelation));
}

void columns_confirm_read(struct scope *scope, const struct node *var, struct effects *value)
{
    const struct scan *scan = scope_scan_of(scope, var, 0);
    const struct relation *table = scan ? scan->relation : NULL;
    if (table && (value->column ? column_is_concealed(value->column) && !is_own_tenant(value)
                                : table->conceals_columns && !node_number(var, F_varattno)))
        value->traits |= CONCEALED;
    /* A join lists all of its columns, and each counts only where it is used. */
    if (!(value->traits & CONCEALED) || scope->lists_join)
        return;
    value->traits &= ~(unsigned)CONCEALED;
    if (!scope->verifier->policy_depth)
        reject(scope->verifier, "it reads a hidden or masked column as it is stored");
}

/* A check spells out a default. An identity column has no tree for its own. */
static bool is_default(const struct store *store, const struct column *column,
                       const struct value *value)
{
    const struct verifier *verifier = store->scope->verifier;
    struct node *tree =
        without_casts_to(verifier->catalog, column, stored_tree(verifier, column->default_tree));
    struct node *given = without_casts_to(verifier->catalog, column, value->origin.node);
    return value->kind == VALUE_DEFAULT ||
           (tree               ? given && is_like_stored(verifier, given, tree)
            : column->identity ? calls_built_in(verifier, given, "nextval")
                               : value_is_null(value, column));
}

void columns_confirm_store(const struct store *store)
{
    enum write_event event = store->updates ? EVENT_UPDATE : EVENT_INSERT;
    for (size_t i = 0; i < store->table->column_count; i++) {
        const struct column *column = &store->table->columns[i];
        bool is_closed =
            !column->generated && (column_is_concealed(column) || (column->tied_events & event));
        for (size_t n = 0; is_closed && n < store->rows.count; n++) {
            const struct value *value = row_value(store, &store->rows.items[n], column);
            bool is_harmless = column == ownership_tenant_column(store->table) ||
                               is_default(store, column, value) ||
                               (!column_is_concealed(column) && value_is_null(value, column));
            if (value->is_assigned && (store->updates || !is_harmless))
                reject(store->scope->verifier, "%s.%s may not be written", store->table->name,
                       column->name);
        }
    }
}
