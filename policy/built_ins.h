/*
 * Which of the server's own functions any tenant may call.
 *
 * Guarantees that none reads a table or names an object. Assumes that an immutable one on plain
 * values does neither. STABLE says nothing: `SELECT table_to_xml('orders', true, true, '')` is.
 */
#pragma once

#include "policy/catalog.h"

bool built_in_is_allowed(const struct catalog *catalog, const struct function *function);
/*
 * Whether this built-in aggregate gives the same, in whatever order it meets its rows. `column` is
 * its argument, if that is just a column.
 */
bool built_in_ignores_order(const char *aggregate, bool is_distinct, oid argument,
                            const struct column *column);
