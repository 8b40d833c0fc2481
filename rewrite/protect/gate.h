/*
 * A gate evaluates the operands that can fail once, before any row is read, so that their condition
 * can stay as it is for an index to use.
 */
#pragma once

#include "rewrite/model/condition.h"

/* Whether a copy of the operand can be evaluated ahead of the condition. */
bool gate_can_hold(const struct condition *condition, const struct value *operand);
/*
 * For a comparison whose failing operands read no row, at a scan that tests its filter first. Where
 * no index is at stake, it may keep the column from indexes instead.
 */
bool gate_is_needed(struct condition *condition);
/*
 * For a join's equality, whose failing operands read rows: has each computed where those rows are
 * read, if an index could skip it. Where that cannot be done, keeps the key from the index.
 */
void gate_add_for_join(struct condition *condition);
/* Likewise for a join that only an index on a range of one column can serve. */
MUST_CHECK bool gate_add_for_range(struct condition *condition);
/* For a comparison whose failing operands read no row. Returns whether it could be given one. */
MUST_CHECK bool gate_add(struct condition *condition);
