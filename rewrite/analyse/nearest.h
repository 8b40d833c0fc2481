/* Finds distances, and the searches among pgvector's. emit/nearest.c says why. */
#pragma once

#include "rewrite/model/scope.h"

/* For any operator between two operands. */
void nearest_note_operator(struct level *level, const struct comparison *operation);
/* Once all of the query has been analysed. */
void nearest_note_search(struct level *level, const PgQuery__SelectStmt *select);
