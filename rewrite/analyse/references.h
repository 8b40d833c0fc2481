#pragma once

#include "rewrite/model/reference.h"

/* Does nothing unless the statement writes through a view. `lists` is for a star in a list. */
void references_note(const struct level *level, const PgQuery__ColumnRef *node, bool lists);
bool references_is_system_column(const char *name);
