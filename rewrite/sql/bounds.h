/* Keeps a client's bounds and patterns from the planner's estimators. */
#pragma once

#include "rewrite/sql/conditions.h"

/* Whether an estimator could try this built-in operator on samples, with a value of the client's.
 */
bool bounds_are_exposed(const struct job *job, const char *name, const struct value *left,
                        const struct value *right);
/* The same for `left = ANY (array)`, which is estimated from the array's commonest elements. */
bool bounds_expose_elements(const struct value *left, const struct value *array);

/* Hides each bound of a condition that has TRAIT_BOUND. Returns false if any is left in sight. */
MUST_CHECK bool bounds_hide(const struct condition *condition);
