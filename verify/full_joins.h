/*
 * A full join tests its condition only on rows that have left their scans. But the planner reduces
 * it to another kind of join under a condition that no made-up row can meet, as in
 *
 *     FROM items i FULL JOIN products p ON i.qty = p.name::int WHERE i.note = 'guess' AND p.id = 1
 */
#pragma once

#include "verify/scope.h"

/* Whether no condition can do that. */
bool full_join_stays(struct scope *scope, const struct node *join);
