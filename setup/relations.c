#include "setup/relations.h"

#include "policy/concealed.h"

bool relation_is_partition(const struct relation *relation)
{
    return relation->parents.count > 0 && relation->parents.items[0]->kind == 'p';
}

/* Equal values in the two mean one owner: both are tenant columns, or lead to one parent row. */
static bool name_one_owner(const struct relation *child, const struct column *column,
                           const struct relation *parent, const struct column *parents)
{
    const struct foreign_key *own = ownership_parent_key(child);
    const struct foreign_key *other = ownership_parent_key(parent);
    if (!own || !other)
        return column == ownership_tenant_column(child) &&
               parents == ownership_tenant_column(parent);
    return own->column_count == 1 && other->column_count == 1 && own->columns[0] == column &&
           other->columns[0] == parents && own->parent_columns[0] == other->parent_columns[0];
}

bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key)
{
    const struct foreign_key *owning = ownership_parent_key(child);
    bool stays = owning && foreign_keys_match(owning, key);
    for (size_t i = 0; i < key->column_count; i++)
        stays |= name_one_owner(child, key->columns[i], key->parent, key->parent_columns[i]);
    return stays;
}

bool column_is_foreign(const struct relation *table, const struct column *column)
{
    for (size_t i = 0; i < table->key_count; i++)
        if (table->keys[i].column_count == 1 && table->keys[i].columns[0] == column)
            return true;
    return false;
}

bool column_blocks_inserts(const struct relation *table, const struct column *column)
{
    return column_is_concealed(column) && column->not_null && !column->default_sql &&
           !column->generated && !column->set_by_trigger &&
           column != ownership_tenant_column(table);
}
