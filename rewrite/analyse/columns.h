/* Column references. */
#pragma once

#include "rewrite/model/scope.h"

struct value columns_reference(struct level *level, const PgQuery__ColumnRef *reference);
/* Appends the columns that `*` or `t.*` stands for. */
void columns_expand_star(struct level *level, const PgQuery__ColumnRef *star, struct outputs *out);
