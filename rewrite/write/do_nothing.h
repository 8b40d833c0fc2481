/* ON CONFLICT DO NOTHING on a key that spans tenants. */
#pragma once

#include "rewrite/write/wrapping.h"

/*
 * What goes around a FROM item, named `alias`, to make a query of the rows that may be inserted.
 * The item has a column for each cell of `row`. The row gains the defaults that the arbiters read,
 * and loses its generated columns.
 */
struct wrapping do_nothing_screen(struct write *write, struct row *row, const char *alias);
