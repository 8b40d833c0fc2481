#include "setup/relations.h"

#include <string.h>

#include "policy/key_safety.h"

bool relation_is_partition(const struct relation *relation)
{
    return relation->parents.count > 0 && relation->parents.items[0]->kind == 'p';
}

bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key)
{
    const struct foreign_key *owning = ownership_parent_key(child);
    return (owning && strcmp(owning->name, key->name) == 0) || key_pairs_tenants(key);
}
