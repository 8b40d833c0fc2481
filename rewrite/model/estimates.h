/* Which operands the planner could try on every tenant's samples. protect/bounds.c hides them. */
#pragma once

#include "rewrite/model/scope.h"

/* The operand to hide, or NULL. A hidden one has no samples either, so one is enough. */
const struct value *estimates_exposed(const struct analysis *analysis, const char *name,
                                      const struct value *left, const struct value *right);
/* The same for `left = ANY (array)`, which is estimated from the array's commonest elements. */
bool estimates_expose_elements(const struct value *left, const struct value *array);
