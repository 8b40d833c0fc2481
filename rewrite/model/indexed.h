/* What a table's indexes show about every tenant's rows, and the plans that it can get. */
#pragma once

#include "rewrite/model/scope.h"

/*
 * Whether an index holds this very expression for every row that it could meet. Building the index
 * computed it on each, so it is total there, and needs no guard that would keep the index from use.
 */
bool indexed_is_total(const struct text *text, const Node *node, const struct value *value);
/* Of a table's column, of one that is cast to text, or of such an expression; else all false. */
struct indexing indexed_how(const struct text *text, const Node *node, const struct value *value);
/* Whether a condition on this value could be an index's key. */
bool indexed_may_be_key(const struct value *value);
