/* What protect/ has decided for a condition: its guards, its gate and its hidden bounds. */
#pragma once

#include "rewrite/model/condition.h"

/* Returns "", or the gate of an outer join's condition, which has to follow the level's WHERE. */
NEVER_NULL const char *emit_condition(const struct condition *condition);
