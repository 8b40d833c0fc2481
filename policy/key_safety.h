/*
 * What a foreign key can do across tenants, once the policy has given rows their owners.
 *
 * Guarantees that an action which could reach another tenant has a hazard. Assumes that validated
 * keys join no two tenants' rows already, which `check` tests. Filtering the statement is not
 * enough: under ON DELETE SET DEFAULT, `DELETE FROM projects` hands tasks to the default project.
 */
#pragma once

#include "policy/catalog.h"

/* It pairs the two tenant columns, and so keeps to the rows that a session sees by itself. */
bool key_pairs_tenants(const struct foreign_key *key);
/*
 * It points into a table that is out of reach and whose rows no tenant owns, where a writer could
 * pick any row and learn which exist. Such a key can only be NULL, its default, or unchanged.
 */
bool key_is_sealed(const struct foreign_key *key);
/* Whether a session that writes a value into this checked key sees each row that has that value. */
bool key_confines_rows(const struct relation *table, const struct foreign_key *key);
/* It points into a table of which a writer may not see every row. */
bool key_is_checked(const struct foreign_key *key);
/* It decides who sees a row, or is in such a key. */
bool column_is_checked(const struct relation *table, const struct column *column);

/* Whether the key's action changes the rows that point to a row which is updated or deleted. */
bool key_acts_on(const struct foreign_key *key, enum write_event event);
/*
 * Why that action could reach another tenant, as the end of a sentence. NULL when it cannot, or
 * when the policy accepts the key.
 */
const char *key_action_hazard(const struct foreign_key *key, enum write_event event);
