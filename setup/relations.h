/* What init, check and harden all ask about a catalog's tables. */
#pragma once

#include "policy/catalog.h"

/* Tenants read and write it, each their own rows. */
bool relation_is_owned(const struct relation *relation);
/* Its rows have owners, even if it is out of reach. */
bool relation_has_owners(const struct relation *relation);
bool relation_is_partition(const struct relation *relation);

/* Whether the key cannot join two tenants' rows, given that both tables' rows have owners. */
bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key);
