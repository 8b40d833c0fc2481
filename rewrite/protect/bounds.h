/* Keeps a client's bounds and patterns from the planner's estimators. */
#pragma once

#include "rewrite/model/condition.h"

/* Hides each bound of a condition that has TRAIT_BOUND. Returns false if any is left in sight. */
MUST_CHECK bool bounds_hide(struct condition *condition);
