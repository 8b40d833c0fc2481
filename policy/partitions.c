#include "policy/partitions.h"

#include <string.h>

#include "policy/concealed.h"
#include "policy/key_safety.h"
#include "policy/ownership.h"

void partitions_mark_keys(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        if (strcmp(part->kind, "pg_partitioned_table") != 0)
            continue;
        for (size_t n = 0; n < part->mention_count; n++) {
            struct column *column = part_column(catalog, part, n);
            if (column)
                column->in_partition_key = true;
        }
    }
}

/* Whether a change of the column moves a row or runs a key's action, here or further up. */
static bool has_effects(const struct relation *table, const char *name)
{
    const struct column *column = table->kind == 'p' ? relation_column(table, name) : NULL;
    if (!column)
        return false;
    for (size_t i = 0; i < table->referencing_keys.count; i++) {
        const struct foreign_key *key = table->referencing_keys.items[i];
        if (column_list_has(key->parent_columns, key->column_count, column))
            return true;
    }
    return column->in_partition_key ||
           (table->parents.count && has_effects(table->parents.items[0], name));
}

const struct column *descendant_generates_unchecked(const struct relation *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        for (size_t n = 0; column->generated && n < table->parents.count; n++) {
            const struct relation *parent = table->parents.items[n];
            const struct column *above = relation_column(parent, column->name);
            if (above && above->generated
                    ? column_is_checked(table, column) && !column_is_checked(parent, above)
                    : column_is_checked(table, column) || has_effects(parent, column->name))
                return column;
        }
    }
    return NULL;
}

/* A tenant column only ever gets the value that it has, unless a key's action clears it. */
bool update_moves_rows(const struct relation *table, const struct column *column)
{
    const struct column *own =
        column && table->kind == 'p' ? relation_column(table, column->name) : NULL;
    return own && own->in_partition_key &&
           !(own == ownership_tenant_column(table) && own->not_null);
}

static const struct foreign_key *key_lacking_in(const struct relation *table,
                                                const struct relation *other)
{
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        bool is_lacking = key_is_checked(key) && !key_pairs_tenants(key);
        for (size_t n = 0; is_lacking && n < other->key_count; n++)
            is_lacking = !other->keys[n].enforced || !foreign_keys_match(&other->keys[n], key);
        if (is_lacking && !relation_accepts(table, key->name))
            return key;
    }
    return NULL;
}

/* If each partition agrees with the one before it, all do. */
static const struct foreign_key *uneven_key(const struct relation *table,
                                            const struct relation **previous)
{
    const struct foreign_key *key = NULL;
    for (size_t i = 0; !key && i < table->children.count; i++)
        key = uneven_key(table->children.items[i], previous);
    if (table->kind == 'p')
        return key;
    const struct relation *other = *previous ? *previous : table;
    *previous = table;
    key = key_lacking_in(table, other);
    return key ? key : key_lacking_in(other, table);
}

const struct foreign_key *move_meets_new_key(const struct relation *table)
{
    const struct relation *previous = NULL;
    return uneven_key(table, &previous);
}

/* From PostgreSQL 15 on, a key into a partitioned table runs its ON UPDATE action instead. */
bool move_counts_as_delete(const struct catalog *catalog, const struct relation *table)
{
    return table->kind != 'p' || catalog->server_version < 150000;
}

const char *move_tied_by(const struct catalog *catalog, const struct relation *table)
{
    if (table->referencing_keys.count && move_counts_as_delete(catalog, table) &&
        table->deletes_tied_by)
        return table->deletes_tied_by;
    return table->parents.count ? move_tied_by(catalog, table->parents.items[0]) : NULL;
}
