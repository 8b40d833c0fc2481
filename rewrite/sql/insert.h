/* Checking the rows of a query before they are stored, for INSERT, UPDATE and COPY FROM. */
#pragma once

#include "rewrite/sql/checks.h"

struct wrapping {
    const char *before;
    const char *after;
};

/*
 * What goes around a query to make one that gives the same rows, checked. `row` has a cell for each
 * of its columns, then for an UPDATE the current values; for an INSERT it gains the omitted ones.
 */
struct wrapping insert_wrap_query(const struct write *write, struct row *row, bool updates);
/* The names of the cells from `first` on, with a comma before each but cell 0. */
NEVER_NULL const char *insert_column_list(struct job *job, struct row row, size_t first);
