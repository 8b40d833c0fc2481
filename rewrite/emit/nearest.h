#pragma once

#include "rewrite/model/scope.h"

/* Keeps a column in a distance from matching any index. */
void emit_measured_column(struct text *text, struct range column);
/* Adds to the WHERE, which the level must have by the time that its text is put together. */
void emit_nearest(const struct level *level);
