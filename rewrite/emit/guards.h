/* What protect/ has decided for a condition: its guards, its gate and its hidden bounds. */
#pragma once

#include "rewrite/model/condition.h"

/* Returns its gates, or "". It has put them beside the condition, unless they have to move. */
NEVER_NULL const char *emit_condition(const struct condition *condition);
