/* A view with the rule `shared` goes to the server as it is, so its definition is not analysed. */
#pragma once

#include "rewrite/text/analysis.h"

/*
 * Whether one of its columns is a table's stored column. The planner puts any other's expression in
 * place of the column, and could test that on a row which the view leaves out. `select` is the
 * view's definition, or NULL.
 */
bool shared_view_passes_column(const struct catalog *catalog, const PgQuery__SelectStmt *select,
                               size_t position);
