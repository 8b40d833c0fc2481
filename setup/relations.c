#include "setup/relations.h"

#include <string.h>

bool relation_is_owned(const struct relation *relation)
{
    return relation->access == ACCESS_TENANT || relation->access == ACCESS_THROUGH;
}

bool relation_has_owners(const struct relation *relation)
{
    return relation->access != ACCESS_SHARED && (relation->tenant_column || relation->through);
}

bool relation_is_partition(const struct relation *relation)
{
    return relation->parents.count > 0 && relation->parents.items[0]->kind == 'p';
}

bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key)
{
    if (child->through && strcmp(child->through->name, key->name) == 0)
        return true;
    for (size_t i = 0; i < key->column_count; i++)
        if (key->columns[i] == child->tenant_column &&
            key->parent_columns[i] == key->parent->tenant_column)
            return true;
    return false;
}
