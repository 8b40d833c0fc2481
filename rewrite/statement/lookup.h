/* Tells the proxy which statements it may keep prepared without being asked to. */
#pragma once

#include "rewrite/text/analysis.h"

/* After analysis: sets STATEMENT_UNIQUE_LOOKUP and STATEMENT_RETURNS_NO_ROWS. */
void lookup_classify(struct analysis *analysis, const Node *statement);
