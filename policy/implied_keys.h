/*
 * Keys that the policy states and the database has no constraint for.
 *
 * Guarantees that such a key compares as a constraint would, and points to at most one row. Assumes
 * that the snapshot is current. Nothing makes its rows go with their parent, though, so after
 * another tenant's `DELETE FROM projects WHERE id = 5`
 *
 *     INSERT INTO projects (id) VALUES (5)
 *
 * would adopt that project's hits. The parent therefore gets a key of the role KEY_UNHELD.
 */
#pragma once

#include "policy/catalog.h"

struct column_of {
    struct relation *table;
    const struct column *column;
};

/* Each function that returns a text returns why it fails, or NULL. */

/* Finds `table.column` or `schema.table.column`. A table beside `near` is preferred. */
const char *column_find(struct catalog *catalog, const struct relation *near, const char *name,
                        struct column_of *found);
const char *key_imply(struct catalog *catalog, struct column_of from, struct column_of to,
                      struct foreign_key **key);
/* Has every write to the key's parent checked for orphans, unless the policy accepts the key. */
void key_guard_orphans(struct catalog *catalog, const struct foreign_key *key);
NEVER_NULL struct foreign_key *key_backwards(struct catalog *catalog,
                                             const struct foreign_key *key);
/* Fails if `=` on its columns would match more parents than a constraint does. */
const char *key_matches_loosely(struct catalog *catalog, const struct foreign_key *key);
/* Whether row security may keep a lookup from seeing the rows that hold a value. */
bool key_has_unseen_holders(const struct foreign_key *key);
