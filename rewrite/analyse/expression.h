/* Analysis of expressions. A kind of node that is not known here is refused. */
#pragma once

#include "rewrite/model/scope.h"

/* `node` may be NULL. */
struct value expression(struct level *level, const Node *node);
/* Where the server wants a boolean, and casts anything else to one. */
struct value expression_as_truth(struct level *level, const Node *node);
NEVER_NULL struct value *expression_list(struct level *level, Node *const *nodes, size_t count);
/* The same for the items of a row, in which `t.*` lists columns. */
NEVER_NULL struct value *expression_fields(struct level *level, const PgQuery__RowExpr *row);
/* For a node with no rules of its own: all the expressions in it, as one value. */
struct value expression_parts(struct level *level, const Message *message);

/* Whether the server evaluates something only on rows that have passed every join. */
enum timing {
    MAYBE_EARLY,
    AS_CONDITION, /* likewise, but a guard may yet keep it from hidden rows */
    LATE
};

/* Notes that a whole clause, or one item of it, is evaluated at this level. */
void clause_evaluates(struct level *level, const struct value *value, enum timing timing);
struct value clause_expression(struct level *level, const Node *node, enum timing timing);
/* A select list or RETURNING list, with its stars expanded. The caller notes its timing. */
struct outputs clause_outputs(struct level *level, Node *const *targets, size_t count);
/* Appends the columns of `*`, `t.*` or `(x).*`. */
void expression_expand_star(struct level *level, const Node *star, struct outputs *out);
