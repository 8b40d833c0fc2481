#pragma once

#include "rewrite/emit/writes_values.h"

/* Goes around a FROM item with the store's columns, to give the rows that may be inserted. */
struct wrapping do_nothing_screen(struct write *write, const struct store *store,
                                  const char *alias);
