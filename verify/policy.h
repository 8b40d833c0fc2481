/*
 * Recognises what the operator wrote in the policy, by the tree that the server made of it. Such a
 * part may call what a client may not, and is taken not to fail; the caller sees to it that one
 * which can meets no other tenant's row. Each column in it gets MARK_POLICY, as does the whole.
 */
#pragma once

#include "policy/expression.h"
#include "verify/scope.h"

/* Whether the VAR stands for this column of the row. */
typedef bool column_test(const void *row, struct node *var, const struct column *column);

/* Both are false if the expression is NULL. */
bool policy_matches(const struct verifier *verifier, struct node *node,
                    const struct policy_expression *expression, column_test *is_column,
                    const void *row);
/* On the stored columns of a scan, which `scope` can name. */
bool policy_matches_on(struct scope *scope, struct node *node,
                       const struct policy_expression *expression, const struct scan *scan);
