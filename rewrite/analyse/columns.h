/* Column references. */
#pragma once

#include "rewrite/model/scope.h"

struct value columns_reference(struct level *level, const PgQuery__ColumnRef *reference);
/* Appends the columns that `*` or `t.*` stands for. One in a select list `is_listed`. */
void columns_expand_star(struct level *level, const PgQuery__ColumnRef *star, bool is_listed,
                         struct outputs *out);
