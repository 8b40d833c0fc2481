/*
 * A gate evaluates the operands that can fail once, before any row is read, so that their condition
 * can stay as it is for an index to use.
 */
#pragma once

#include "rewrite/model/condition.h"

/* Whether a copy of the operand can be evaluated ahead of the condition. */
bool gate_can_hold(const struct condition *condition, const struct value *operand);
/* Whether it is not enough that a scan tests its filter before this comparison. */
bool gate_is_needed(const struct condition *condition);
/*
 * For a join's equality, whose failing operands read rows: has each computed where those rows are
 * read, if an index could skip it. Returns false when that is needed and cannot be done.
 */
MUST_CHECK bool gate_add_for_join(struct condition *condition);
/* For a comparison whose failing operands read no row. Returns whether it could be given one. */
MUST_CHECK bool gate_add(struct condition *condition);
