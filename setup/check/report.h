/* Prints findings: grouped by rule, with what can leak first and notes last. */
#pragma once

#include "setup/check/findings.h"

/* Unless `is_whole`, it shortens the least urgent groups until the report fits on a screen. */
void report_print(struct findings *report, bool is_whole);
void report_print_json(struct findings *report);
/* Only the remedies that are SQL. */
void report_print_sql(struct findings *report);
