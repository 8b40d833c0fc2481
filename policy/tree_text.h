/*
 * Looks into the text of a server's tree, such as `{OPEXPR :opno 551 ... :args ({VAR ...} ...)}`.
 * A node is a pointer to its opening brace. In a printed tree, any space may be a line break.
 */
#pragma once

#include "policy/catalog.h"

/* The first node that starts at or after `at`, or NULL. */
const char *tree_text_next(const char *at);
/* Just past the node, with all that it holds. */
const char *tree_text_end(const char *node);
/* `tags` has a space between them. */
bool tree_text_is(const char *node, const char *tags);
/* Of the node's first own field whose name ends so, as in "funcid"; or 0. */
oid tree_text_number(const char *node, const char *ending);
/* Whether the node or one below it reads this column of the stored row, or the whole row. */
bool tree_text_reads(const char *node, const struct column *column);
