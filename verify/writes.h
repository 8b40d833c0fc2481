/* INSERT, UPDATE, DELETE and MERGE. */
#pragma once

#include "verify/scope.h"

/* Confirms what is stored. It comes before the walk of the query, and leaves marks for that. */
void writes_confirm(const struct scope *scope);
/* Confirms which rows are met. It takes the place of the walk of a SELECT's join tree. */
void writes_walk(struct scope *scope);
