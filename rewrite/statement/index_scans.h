/* Tells the proxy which statements must be planned without plain index scans. */
#pragma once

#include "rewrite/text/analysis.h"

/* Once the checks of writes are chosen: sets STATEMENT_NO_INDEX_SCANS. */
void index_scans_classify(struct analysis *analysis);
