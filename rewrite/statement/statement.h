/* The kinds of statement that are accepted. Any other is refused. */
#pragma once

#include "rewrite/text/analysis.h"

/* Refuses a kind of statement that is never run. It needs no analysis, so it can be asked first. */
void statement_check_kind(const struct text *text, const Node *statement);
/* Analyses a statement and fills in the analysis's `statement`. */
void statement_analyse(struct text *text, const Node *statement);
