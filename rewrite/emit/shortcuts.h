#pragma once

#include "rewrite/model/condition.h"

/* True unless an earlier part of its OR has made the leaf needless; NULL when none can. */
const char *emit_leaf_is_reached(const struct condition *leaf);
