/*
 * Guarantees that no setting of a client's changes what a mask keeps of a value, or which rows meet
 * a condition. Assumes that the database's own functions follow settings only through the types of
 * their arguments, and that its own base types are read alike under any.
 *
 *     date_trunc('day', seen)
 *
 * gives another day under TimeZone 'UTC+13:37' than under 'UTC+13:38', and so tells the minute.
 * Steps that never see the value count too: `seen > current_date` lets the client move the bound.
 */
#pragma once

#include "loader/database.h"
#include "policy/catalog.h"

/*
 * Why a client could bend it, and the repair; or NULL. `query` ends in `WHERE condition`, or in
 * `WHERE mask IS NULL`.
 */
const char *expression_settings_problem(struct catalog *catalog, PGconn *connection,
                                        const char *query, const char *tree, bool is_mask);
