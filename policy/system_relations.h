#pragma once

#include "policy/catalog.h"

/*
 * A query with the columns of a system relation and only the rows and values that tenants may see,
 * or NULL when the relation is not shown at all. Of a table, no hidden row leaves the scan that
 * finds it. A view's query has to be fenced.
 *
 * In it `@name` stands for a set of shown.h, `@me` for the upstream role, and `@settings` for the
 * names of the readable settings.
 */
char *system_relation_query(struct catalog *catalog, const struct relation *relation);
