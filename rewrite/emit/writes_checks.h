#pragma once

#include "rewrite/model/write.h"

/*
 * Surrounds the values in `store->checked` with their checks. `each_row` is something that varies
 * with the row being written, and `source` the WITH query that holds all rows. Either may be NULL.
 */
void emit_checks(struct write *write, const struct store *store, const char *each_row,
                 const char *source);
