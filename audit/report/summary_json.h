/* The summary as one JSON object, for programs and for the review page. */
#pragma once

#include "audit/report/summary.h"

/* Has at most `most_shapes` shapes, the first in that order. */
void summary_add_json(const struct summary *summary, enum shape_order order, size_t most_shapes,
                      struct buf *out);
