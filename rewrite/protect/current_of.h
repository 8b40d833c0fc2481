/*
 * WHERE CURRENT OF takes no filter: it writes the row that a scan in the cursor's plan has stopped
 * at. Any open portal counts as a cursor. A shared view, or a listed function that the planner
 * inlines, scans every tenant's rows, so no write may be positioned by it.
 */
#pragma once

#include "rewrite/text/analysis.h"

/* Whether the statement declares a cursor that a write could name. */
bool current_of_may_name(const struct analysis *analysis);
/* For a statement that has been analysed. */
void current_of_hide_unfiltered_scans(struct analysis *analysis);
/* Once the fences are chosen. */
void current_of_check_fences(struct analysis *analysis);
