/*
 * A gate evaluates the operands that can fail once, before any row is read, so that their condition
 * can stay as it is for an index to use.
 */
#pragma once

#include "rewrite/sql/conditions.h"
#include "rewrite/sql/layout.h"

/* Whether it is not enough that a scan tests its filter before this comparison. */
bool gate_is_needed(const struct comparison *comparison);
/* For a comparison whose failing operands read no row. Returns whether it could be given one. */
MUST_CHECK bool gate_add(const struct condition *condition, struct ranges operands);
