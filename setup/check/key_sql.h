/* Statements that replace a foreign key. Each gives NULL where it would lose a part of the key. */
#pragma once

#include "policy/catalog.h"

const char *key_sql_without_actions(struct arena *arena, const struct foreign_key *key);
/* With both tables' tenant columns, and the unique index that this needs. */
const char *key_sql_with_tenant(struct arena *arena, const struct catalog *catalog,
                                const struct foreign_key *key);
