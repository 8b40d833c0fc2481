/* Records and summaries, laid out for people. */
#pragma once

#include "audit/report/summary.h"
#include "audit/report/terminal.h"

void listing_add_record(struct terminal *terminal, const struct record *record);
void listing_add_summary(struct terminal *terminal, const struct summary *summary);
