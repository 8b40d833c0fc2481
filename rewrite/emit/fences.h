/* Fences, with copies of the safe conditions that an index inside them needs. */
#pragma once

#include "rewrite/model/scope.h"

void emit_fence(struct analysis *analysis, const struct item *item);
/* For an item that is marked `is_behind_join`, and is at this position in its level. */
void emit_join_against_cursors(const struct item *item, size_t position);
