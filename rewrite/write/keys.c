#include "rewrite/write/keys.h"

#include <string.h>

#include "policy/key_safety.h"
#include "rewrite/model/filter.h"
#include "rewrite/write/effects.h"

bool keys_same_column(const struct column *left, const struct column *right)
{
    return left && right && strcmp(left->name, right->name) == 0;
}

bool keys_has_column(const struct foreign_key *key, const struct column *column)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (keys_same_column(key->columns[i], column))
            return true;
    }
    return false;
}

bool keys_points_into(const struct foreign_key *key, const struct relation *relation)
{
    for (size_t i = 0; key->parent->kind == 'p' && i < relation->parents.count; i++) {
        if (keys_points_into(key, relation->parents.items[i]))
            return true;
    }
    return relation == key->parent;
}

/* An UPDATE can move a row, with the values that it has, to a partition with other keys. */
static const struct relation *whole_table(const struct relation *relation)
{
    while (relation->parents.count && relation->parents.items[0]->kind == 'p')
        relation = relation->parents.items[0];
    return relation;
}

/*
 * A key that pairs the two tenant columns keeps to one tenant by itself, but the server checks it
 * late. By then a trigger's `UPDATE products ... WHERE id = NEW.product_id` has run. A key that is
 * not enforced is no more than a comment.
 */
static bool needs_check(struct analysis *analysis, const struct foreign_key *key)
{
    if (!key->enforced || !filter_applies(key->parent))
        return key_is_sealed(key);
    if (!key_pairs_tenants(key))
        return true;
    return key->column_count > 1 && !relation_accepts(key->child, key->name) &&
           effects_see_key(analysis, whole_table(key->child), key);
}

static bool same_key(const struct foreign_key *left, const struct foreign_key *right)
{
    bool same = left->parent == right->parent && left->column_count == right->column_count;
    for (size_t i = 0; same && i < left->column_count; i++)
        same = keys_same_column(left->columns[i], right->columns[i]) &&
               left->parent_columns[i] == right->parent_columns[i];
    return same;
}

/* A partition's copy of a key has been judged with the table that was collected before it. */
static bool is_copy(const struct foreign_key *key)
{
    const struct relation *table = key->child;
    const struct relation *parent = table->parents.count ? table->parents.items[0] : NULL;
    for (size_t i = 0; parent && parent->kind == 'p' && i < parent->key_count; i++) {
        if (parent->keys[i].enforced && filter_applies(parent) && same_key(&parent->keys[i], key))
            return true;
    }
    return false;
}

static bool is_in_sight(const struct relation *relation, const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (!relation_column(relation, key->columns[i]->name))
            return false;
    }
    return true;
}

static void add_key(struct analysis *analysis, struct key_list *list, const struct foreign_key *key)
{
    for (size_t i = 0; i < list->count; i++) {
        if (same_key(list->items[i], key))
            return;
    }
    LIST_ADD(analysis->arena, *list, key);
}

static void collect(struct analysis *analysis, struct keys *keys, const struct relation *table,
                    bool with_children)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].in_numrange_gist)
            continue;
        const struct column *column = relation_column(keys->relation, table->columns[i].name);
        if (column && !column->generated && !keys_bound_numbers(keys, column))
            LIST_ADD(analysis->arena, keys->in_numrange_gist, column);
    }
    keys->may_intercept_rows |= table->has_before_insert_trigger || table->rules.count;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if (!is_copy(key) && needs_check(analysis, key))
            add_key(analysis,
                    is_in_sight(keys->relation, key) ? &keys->checked : &keys->out_of_sight, key);
    }
    for (size_t i = 0; with_children && i < table->children.count; i++)
        collect(analysis, keys, table->children.items[i], true);
}

struct keys keys_of(struct analysis *analysis, const struct relation *relation, bool with_heirs)
{
    struct keys keys = {.relation = relation};
    const struct relation *whole = whole_table(relation);
    if (relation->through)
        add_key(analysis, &keys.checked, relation->through);
    collect(analysis, &keys, whole, with_heirs || whole->kind == 'p');
    return keys;
}

bool keys_bound_numbers(const struct keys *keys, const struct column *column)
{
    for (size_t i = 0; i < keys->in_numrange_gist.count; i++) {
        if (keys_same_column(keys->in_numrange_gist.items[i], column))
            return true;
    }
    return false;
}

bool keys_cover_column(const struct analysis *analysis, const struct keys *keys,
                       const struct column *column)
{
    for (size_t i = 0; i < keys->checked.count; i++) {
        if (keys_has_column(keys->checked.items[i], column))
            return true;
    }
    return keys_same_column(keys->relation->tenant_column, column) ||
           keys_bound_numbers(keys, column) ||
           (!column->generated && catalog_type_names_objects(analysis->catalog, column->type));
}
