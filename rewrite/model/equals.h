/* The equality operator in the SQL that rowfence adds. */
#pragma once

#include "rewrite/text/analysis.h"

NEVER_NULL const char *equals_for_column(const struct analysis *analysis,
                                         const struct column *column);
/* With the parent's column on its left. */
NEVER_NULL const char *equals_for_key(const struct analysis *analysis,
                                      const struct foreign_key *key, size_t position);
