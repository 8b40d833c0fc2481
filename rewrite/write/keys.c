/*
 * Guarantees that every foreign key which could point to another tenant's row is checked, whichever
 * partition or inheritance child has it. It assumes that the catalog snapshot has all of the keys.
 *
 * The server's own check is not enough, because it accepts any tenant's parent:
 *
 *     INSERT INTO orders (customer_id) VALUES (3)  -- succeeds exactly if someone has customer 3
 */
#include "rewrite/write/keys.h"

#include "policy/key_safety.h"
#include "rewrite/write/effects.h"

bool keys_have_column(struct key_list keys, const struct column *column)
{
    for (size_t i = 0; i < keys.count; i++) {
        for (size_t n = 0; n < keys.items[i]->column_count; n++) {
            if (same_column(keys.items[i]->columns[n], column))
                return true;
        }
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
    if (!key->enforced || !key->parent->ownership)
        return key_is_sealed(key);
    if (!key_pairs_tenants(key))
        return true;
    return key->column_count > 1 && !relation_accepts(key->child, key->name) &&
           effects_see_key(analysis, whole_table(key->child), key);
}

/* A partition's copy of a key has been judged with the table that was collected before it. */
static bool is_copy(const struct foreign_key *key)
{
    const struct relation *table = key->child;
    const struct relation *parent = table->parents.count ? table->parents.items[0] : NULL;
    for (size_t i = 0; parent && parent->kind == 'p' && i < parent->key_count; i++) {
        if (parent->keys[i].enforced && parent->ownership &&
            foreign_keys_match(&parent->keys[i], key))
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
        if (foreign_keys_match(list->items[i], key))
            return;
    }
    LIST_ADD(analysis->arena, *list, key);
}

static void collect(struct write *write, const struct relation *table, bool with_children)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].in_numrange_gist)
            continue;
        const struct column *column = relation_column(write->relation, table->columns[i].name);
        if (column && !column->generated && !keys_need_short_numbers(write, column))
            LIST_ADD(write->analysis->arena, write->short_columns, column);
    }
    write->may_intercept_rows |= table->has_before_insert_trigger || table->rules.count;
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        if (!is_copy(key) && needs_check(write->analysis, key))
            add_key(write->analysis,
                    is_in_sight(write->relation, key) ? &write->checked_keys : &write->heirs_keys,
                    key);
    }
    for (size_t i = 0; i < table->policy_keys.count; i++) {
        const struct foreign_key *key = table->policy_keys.items[i];
        add_key(write->analysis,
                is_in_sight(write->relation, key) ? &write->checked_keys : &write->heirs_keys, key);
    }
    for (size_t i = 0; with_children && i < table->children.count; i++)
        collect(write, table->children.items[i], true);
}

void keys_choose(struct write *write)
{
    const struct relation *whole = whole_table(write->relation);
    const struct foreign_key *owning = ownership_parent_key(write->relation);
    if (owning)
        add_key(write->analysis, &write->checked_keys, owning);
    collect(write, whole, write->reaches_heirs || whole->kind == 'p');
    if (write->relation->ownership->conditions)
        add_key(write->analysis, &write->checked_keys, write->relation->ownership->conditions);
}

/*
 * To place a numrange, GiST subtracts its bounds from those of other rows and makes a float of the
 * result. For [0,1e400) the error quotes that difference, and with it another tenant's number. No
 * two numbers with fewer than 255 digits on each side of the point have such a difference.
 */
bool keys_need_short_numbers(const struct write *write, const struct column *column)
{
    return column_list_has(write->short_columns.items, write->short_columns.count, column);
}

bool keys_cover_column(const struct write *write, const struct column *column)
{
    return keys_have_column(write->checked_keys, column) ||
           ownership_depends_on(write->relation, column) ||
           keys_need_short_numbers(write, column) ||
           (!column->generated &&
            catalog_type_names_objects(write->analysis->catalog, column->type));
}
