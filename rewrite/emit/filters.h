#pragma once

#include "rewrite/model/scope.h"

/* For a level's tables that are not fenced. `gates` is "", or " AND …" to follow its WHERE. */
void emit_filters(const struct level *level, const char *gates);
/* Under an alias of our own, inside the client's. */
void emit_filter_behind_alias(const struct item *item, const PgQuery__RangeVar *name);
