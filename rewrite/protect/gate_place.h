/* Where a gate has to stand, so that the planner tests it ahead of the scans that it is for. */
#pragma once

#include "rewrite/model/condition.h"

/* The query into which the planner may merge this one, or NULL; and whether under an outer join. */
struct level *gate_host(const struct level *level, bool *is_in_outer_join);
bool gate_has_place(const struct condition *condition, const struct value *operand);
