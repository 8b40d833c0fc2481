/* Analysis of WHERE, ON, USING and HAVING. */
#pragma once

#include "rewrite/model/condition.h"

/*
 * Each returns the token after the clause. `before` is what WHERE follows, or would follow: the
 * clause is where the level's filters go, so this is called even when `node` is NULL.
 */
size_t conditions_where(struct level *level, const Node *node, struct range before);
size_t conditions_on(struct level *level, const struct join *join, const Node *node, size_t first);
size_t conditions_having(struct level *level, const Node *node, size_t first);
void conditions_using(struct level *level, const struct join *join, struct value sides[2]);
