/* Records and summaries, laid out for people. */
#pragma once

#include "audit/report/screen.h"
#include "audit/report/summary.h"

void listing_add_record(struct screen *screen, const struct record *record);
void listing_add_summary(struct screen *screen, const struct summary *summary);
