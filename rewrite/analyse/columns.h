/* Column references. */
#pragma once

#include "rewrite/model/scope.h"

struct value columns_reference(struct level *level, const PgQuery__ColumnRef *reference);
/* Appends the columns that `*` or `t.*` stands for. */
/* One that `is_listed` is an item of a select list or of RETURNING. */
void columns_expand_star(struct level *level, const PgQuery__ColumnRef *star, bool is_listed,
                         struct outputs *out);
