/* What init, check and harden all ask about a catalog's tables. */
#pragma once

#include "policy/ownership.h"

bool relation_is_partition(const struct relation *relation);

/* Whether the key cannot join two tenants' rows, given that both tables' rows have owners. */
bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key);
/* Whether it is a foreign key by itself. */
bool column_is_foreign(const struct relation *table, const struct column *column);
/* It is hidden or masked, and needs a value that nothing gives it, so every INSERT fails. */
bool column_blocks_inserts(const struct relation *table, const struct column *column);
