#include "verify/writes_claims.h"

#include <string.h>

#include "policy/ownership.h"
#include "verify/constants.h"
#include "verify/filters.h"
#include "verify/policy.h"
#include "verify/writes_effects.h"

struct claim claim_of(const struct store *store, const struct foreign_key *key,
                      const struct row *row, const struct column *const *columns)
{
    struct claim claim = {store, .key = key};
    for (size_t i = 0; i < key->column_count; i++) {
        const struct value *value = row_value(store, row, columns[i]);
        claim.values[i] = value ? *value : (struct value){.kind = VALUE_UNKNOWN};
    }
    return claim;
}

struct claim claim_on(const struct claim *outer, const struct scan *scan)
{
    struct claim claim = {outer->store, outer->key, .needs_parent = outer->needs_parent};
    for (size_t i = 0; i < claim.key->column_count; i++) {
        const struct column *own =
            scan->relation ? relation_column(scan->relation, claim.key->columns[i]->name) : NULL;
        claim.values[i] = (struct value){VALUE_COLUMN, scan, own ? own->number : (int64_t)i + 1,
                                         .needs_no_cast = true};
    }
    return claim;
}

bool key_points_into(const struct foreign_key *key, const struct relation *table)
{
    while (table && table != key->parent)
        table = partition_parent(table);
    return table != NULL;
}

bool claim_is_of_owning_key(const struct claim *claim)
{
    const struct foreign_key *owning = ownership_parent_key(claim->store->table);
    return owning && foreign_keys_match(owning, claim->key);
}

bool claim_takes_null(const struct claim *claim, size_t position)
{
    return !claim->needs_parent && claim->key->role != KEY_CONDITIONS &&
           (!claim_is_of_owning_key(claim) || claim->key->columns[position]->not_null);
}

bool node_is_sublink(const struct node *node, int64_t kind)
{
    return node_is(node, T_SUBLINK) && node_number(node, F_subLinkType) == kind;
}

struct scope *outline_not_exists(struct scope *scope, const struct node *test)
{
    const struct node *link = node_is_connective(test, "not") ? node_argument(test, 0) : NULL;
    return outline_sublink(scope, node_is_sublink(link, EXISTS_SUBLINK) ? link : NULL);
}

/* `<left> = <value>`, as the constraint compares them. A range is hidden in `(SELECT <value>)`. */
static bool compares(const struct claim *claim, size_t position, struct term test,
                     const struct value *left, const struct column *left_column)
{
    const struct verifier *verifier = test.scope->verifier;
    const struct foreign_key *key = claim->key;
    struct term sides[2] = {{test.scope, without_implicit_casts(node_argument(test.node, 0))},
                            {test.scope, without_implicit_casts(node_argument(test.node, 1))}};
    /* Any two deterministic collations agree on what is equal. */
    int64_t collation = node_number(test.node, F_inputcollid);
    bool collates = !verifier->catalog->has_loose_collations || collation < FIRST_USER_OID ||
                    collation == key->parent_columns[position]->collation ||
                    collation == left_column->collation;
    return node_is(test.node, T_OPEXPR) && collates &&
           filter_is_key_operator(verifier, test.node, key, position) &&
           term_is_column(sides[0], left->scan, left->number) &&
           value_has_copy(&claim->values[position], key->columns[position],
                          term_unwrapped(sides[1]));
}

bool claim_ties(const struct claim *claim, struct term where, const struct scan *scan)
{
    const struct foreign_key *key = claim->key;
    struct conjuncts tests = node_conjuncts(where.scope->verifier->arena, where.node);
    struct claim left = claim_on(claim, scan);
    for (size_t i = 0; i < key->column_count; i++) {
        bool is_target = scan == claim->store->target;
        if (scan->relation && !is_target)
            left.values[i].number = key->parent_columns[i]->number;
        size_t n = 0;
        while (n < tests.count &&
               !compares(claim, i, (struct term){where.scope, tests.items[n]}, &left.values[i],
                         is_target ? key->columns[i] : key->parent_columns[i]))
            n++;
        if (n == tests.count)
            return false;
        tests.items[n]->marks |= MARK_COPY;
    }
    return true;
}

bool copies_next(struct copies *copies, const struct claim *claim,
                 const struct column *const *columns)
{
    for (size_t i = 0; copies->row && i < claim->key->column_count; i++) {
        struct node *item = node_item(copies->row, i);
        struct term copy = {copies->scope, copies->is_list ? item : node_field(item, F_expr)};
        if (!value_has_copy(&claim->values[i], columns[i], copy))
            return false;
    }
    const struct node *row = copies->row;
    copies->row = row && copies->is_list ? row->next : NULL;
    return row != NULL;
}

bool outline_passes_columns(struct scope *query, const struct scan *scan, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct node *target = node_item(node_field(query->query, F_targetList), i);
        if (!term_is_column((struct term){query, node_field(target, F_expr)}, scan, i + 1))
            return false;
    }
    return true;
}

bool claim_groups_as_parent(const struct claim *claim, const struct node *clauses)
{
    size_t i = 0;
    FOR_EACH(clause, clauses) {
        if (i == claim->key->column_count)
            return false;
        oid type = catalog_base_type(claim->store->scope->verifier->catalog,
                                     claim->key->parent_columns[i++]->type);
        if (node_number(clause, F_eqop) >= FIRST_USER_OID && type < FIRST_USER_OID)
            return false;
    }
    return true;
}

struct copies copies_in(const struct claim *claim, struct scope *query)
{
    struct scan *scan = outline_sole_scan(query);
    struct scope *source = claim->store->source;
    struct scan *stored = source ? outline_sole_scan(source) : NULL;
    if (!scan || outline_where(query) || !outline_has_only(query, F_distinctClause) ||
        !claim_groups_as_parent(claim, node_field(query->query, F_distinctClause)))
        return (struct copies){0};
    if (outline_passes_columns(query, scan, claim->key->column_count) && !source)
        return (struct copies){query, node_first(node_field(scan->rte, F_values_lists)), true};
    if (!stored || !outline_scan(stored)->is_materialized || outline_where(source) ||
        !outline_has_only(source, F_cteList) || outline_scan(scan)->query != stored->outline->query)
        return (struct copies){0};
    scan->outline = stored->outline;
    return (struct copies){query, node_field(query->query, F_targetList), false};
}

bool value_is_default(const struct verifier *verifier, const struct value *value,
                      const struct column *column)
{
    struct node *tree = stored_tree(verifier, column->default_tree);
    return value->kind == VALUE_DEFAULT || !value->is_assigned ||
           is_like_stored(verifier, value->origin.node,
                          without_casts_to(verifier->catalog, column, tree));
}

bool constant_is_text(const struct verifier *verifier, const struct node *node, const char *text)
{
    const char *own = constant_text(verifier, node);
    return own && strcmp(own, text) == 0;
}
