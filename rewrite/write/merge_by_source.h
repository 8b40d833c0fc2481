/*
 * MERGE with WHEN NOT MATCHED BY SOURCE. Its join keeps every row of the target, so here alone
 * other tenants' rows leave their scan: the filter in ON only makes them match nothing.
 */
#pragma once

#include "rewrite/analyse/conditions.h"

/* Hides those rows' values from ON, which has been analysed with the target as the left side. */
void by_source_protect_join(struct join *join);
/* Keeps them from one such clause. `condition` is empty when the clause has none. */
void by_source_filter_clause(const struct item *target, size_t when, struct range condition);
void by_source_check_order(const struct text *text, const PgQuery__MergeStmt *merge);
