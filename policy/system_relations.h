#pragma once

#include "policy/catalog.h"

/* The session's own prepared statements and cursors: a JSON array under the name of each view. */
#define OWN_ROWS_SETTING "rowfence.own_rows"

/*
 * A query for the rows and values of a system relation that tenants may see. Of a table, no hidden
 * row leaves the scan that finds it. A view's query has to be fenced.
 *
 * In it `@name` stands for a set of shown.h, `@me` for the upstream role, and `@settings` for the
 * names of the readable settings.
 */
struct system_query {
    const struct relation *relation;
    const char **columns; /* the select list, in the relation's order */
    const char *rest;
    size_t range_table_size; /* its FROM items and joins */
};

/* NULL when the relation is not shown at all. `dumps_whole`: the set of that name has members. */
struct system_query *system_relation_query(struct catalog *catalog, const struct relation *relation,
                                           bool dumps_whole);
