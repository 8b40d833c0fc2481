/* Gates: conditions that compute an operand before any scan could decide whether it is computed. */
#pragma once

#include "verify/scope.h"

/* `gates` with the condition, if that is one: `num_nulls(<operand>) IS NOT NULL`. */
const struct gate *gates_add(const struct verifier *verifier, const struct gate *gates,
                             const struct node *condition);
/* Whether one of those in force has computed the operand by now. If so, the query relies on it. */
bool gates_vouch(struct scope *scope, const struct node *operand, bool needs_depth_test);
/* Call where the planner may merge `inner` into the query. `is_in_outer_join` is of that place. */
void gates_merge(struct scope *scope, const struct scope *inner, bool is_in_outer_join);
