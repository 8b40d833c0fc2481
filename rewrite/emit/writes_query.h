#pragma once

#include "rewrite/emit/writes_values.h"

/* Makes a query that gives the rows of the store's own, checked. */
struct wrapping wrap_query(struct write *write, const struct store *store);
