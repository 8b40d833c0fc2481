/* The summary as one JSON object, for programs and for the review page. */
#pragma once

#include "audit/report/summary.h"

void summary_add_json(const struct summary *summary, struct buf *out);
