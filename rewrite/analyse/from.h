/* FROM clauses: their items, their joins, and which names each part of one can see. */
#pragma once

#include "rewrite/model/scope.h"

/* Analyses the list whose first token is `first`, and returns the token after it. */
size_t from_analyse(struct level *level, Node *const *nodes, size_t count, size_t first);
