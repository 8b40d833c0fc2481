/* Operators, written or implied. What they give, and on which operands they can fail. */
#pragma once

#include "rewrite/model/scope.h"

struct value operators_expression(struct level *level, const PgQuery__AExpr *node);

/* `left` is NULL for a prefix operator. An operand that it can fail on is marked as failing. */
struct value operators_apply(struct text *text, Node *const *name, size_t name_count,
                             struct value *left, struct value *right, int32_t location);
/* The same for a comparison that the syntax implies, as USING and CASE do. */
struct value operators_compare(struct text *text, const char *name, struct value *left,
                               struct value *right, int32_t location);
