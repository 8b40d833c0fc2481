/* What a statement does with the columns of a system relation. */
#pragma once

#include "rewrite/model/scope.h"

/* Those that the analysed statement cannot refer to, as the bits of plan/shown_sql.h. */
uint32_t catalogs_unused_columns(const struct item *item);
/* The set that is sure to hold the value, because it is a catalog's own column; or NULL. */
const char *catalogs_column_set(const struct text *text, const Node *node,
                                const struct value *value);
