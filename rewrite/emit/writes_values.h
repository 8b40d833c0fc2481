/* The pieces of SQL from which the checks on assigned values are made. */
#pragma once

#include "rewrite/model/write.h"

/* What goes around a query to make another. */
struct wrapping {
    const char *before;
    const char *after;
};

void assigned_surround(struct analysis *analysis, struct assigned_value *assigned,
                       const char *before, const char *after);
/* For where a literal or a parameter would become text. */
void assigned_give_type(struct analysis *analysis, struct assigned_value *assigned);
/* What DEFAULT gives a column, for a query, where that word cannot stand. */
NEVER_NULL const char *default_sql(struct write *write, const struct column *column);
/* A boolean that raises the error which the proxy turns into a refusal. */
NEVER_NULL const char *failure_sql(const struct write *write, const char *marker, const char *name);
/* The checked values from `first` on, with a comma before all but value 0. */
NEVER_NULL const char *row_values(struct analysis *analysis, struct row row, size_t first);
/* Puts the checks in place in the client's text. */
void row_edit(struct text *text, struct row row);
/* `alias (column1, column2)`, or just the alias when there are none. */
NEVER_NULL const char *alias_with_columns(struct analysis *analysis, const char *alias,
                                          size_t count);
