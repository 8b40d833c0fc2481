/*
 * `shared_when` widens another ownership for reads, and `visible_when` narrows it:
 *
 *     read    (owner OR shared) AND visible
 *     write   owner AND shared IS NOT TRUE AND visible
 *
 * Guarantees that no condition which can fail meets another tenant's row. Assumes that `is_plain`
 * is right. Set side by side, as in
 *
 *     WHERE tenant_id = 7 AND settings::jsonb ? 'public'
 *
 * the planner may test the second first, and its error would quote that row.
 */
#pragma once

#include "policy/expression.h"

/* Replaces the relation's `ownership`. Either may be NULL. Returns why it cannot, or NULL. */
const char *own_with_conditions(struct catalog *catalog, struct relation *relation,
                                const struct policy_expression *shared_when,
                                const struct policy_expression *visible_when);
/* What a row that is stored must meet. `values` has the SQL for each deciding column. */
predicate_function conditions_of_stored_row;
