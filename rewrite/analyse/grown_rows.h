/* Functions in a view's FROM whose row types have gained columns since the view was made. */
#pragma once

#include "rewrite/model/scope.h"

/* The columns that one function of a FROM item gives. */
struct function_columns {
    size_t end;   /* after its last, among the item's */
    oid row_type; /* 0 unless they are the fields of a table or a composite type */
};

/* The item's alias, with a name for each new column. `columns` includes any ordinality. */
const PgQuery__Alias *grown_rows_alias(const struct item *item, const PgQuery__RangeFunction *node,
                                       const struct function_columns *functions,
                                       struct outputs columns);
