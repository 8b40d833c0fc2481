/* Holds a draft against the code that will serve it, and turns what does not fit into comments. */
#pragma once

#include "common/buf.h"
#include "setup/init/draft_table.h"
#include "setup/rewriter.h"

/* `policy` has everything but its tables. */
MUST_CHECK bool fit_draft(struct draft_tables *tables, struct policy policy,
                          const struct buf *snapshot, const char *upstream,
                          struct rewriter_source rewriters, struct error *error);
