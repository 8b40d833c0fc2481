/* What an expression names outside itself. Unlike its effects, this counts every kind of scan. */
#pragma once

#include "verify/scope.h"

struct references {
    const struct scans *own; /* with NULL for a column of no scan, which the walk rejects */
    int64_t levels_up;       /* to the nearest outer query whose row it reads, or 0 */
    bool has_cte;
};

struct references references_of(struct scope *scope, const struct node *expression);
