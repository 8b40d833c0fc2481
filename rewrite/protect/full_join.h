/*
 * A full join cannot be planned without an equality, so its key cannot be guarded whole. It tests
 * that key only on rows that have left their scans, unless a condition above reduces it to another
 * kind of join.
 */
#pragma once

#include "rewrite/model/condition.h"

bool full_join_holds(const struct condition *condition);
/* Conceals from the planner whatever could reduce the join. Returns whether it could. */
MUST_CHECK bool full_join_keep(const struct condition *key);
