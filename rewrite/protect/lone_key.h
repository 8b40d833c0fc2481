/* The equalities in which an operand that can fail needs no gate. */
#pragma once

#include "rewrite/model/condition.h"

/* The planner carries `a = x` along `a = b`, and along any other way to say that, to b's index. */
bool lone_key_may_be_carried(const struct condition *condition, const struct value *key);
/* Whether that side is a column with no hidden rows or a unique index, and in no other equality. */
bool lone_key_is(const struct condition *condition, size_t side);
