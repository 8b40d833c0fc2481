/* Checking the rows of a query before they are stored, for INSERT, UPDATE and COPY FROM. */
#pragma once

#include "rewrite/write/checks.h"

/* What goes around a query to make one that gives the same rows, checked. */
struct wrapping {
    const char *before;
    const char *after;
};

/*
 * `row` has a cell for each of the query's columns, and gains the omitted ones. With `open`, the
 * server has to see that the query has that many.
 */
struct wrapping wrapping_for_insert(struct write *write, struct row *row, bool open);
/* Here the cells for the query's columns are followed by the current values of others. */
struct wrapping wrapping_for_update(struct write *write, struct row row, bool open);
