/* A fence, (SELECT * FROM item OFFSET 0), lets the planner push nothing down to an item's scans. */
#pragma once

#include "rewrite/model/scope.h"

/* A fenced table is no table to the query: it loses its row type, keys and system columns. */
bool fence_is_possible(const struct item *item);
/* Marks the subqueries, views and the like among these items. */
void fence_derived(struct item_set items);
/* The same, but never their tables in their place. */
void fence_whole(struct item_set items);
/*
 * The planner carries an equality to every table that is joined on the same value, and tests it at
 * that table's scan, perhaps before a costly filter. Fencing those tables stops that. Returns
 * whether all can be; with `apply`, marks those that can.
 */
bool fence_costly_items(struct analysis *analysis, bool apply);
