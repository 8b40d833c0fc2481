/* COPY, in both directions and only to or from the client. */
#pragma once

#include "rewrite/statement/steps.h"

struct steps copy_analyse(struct text *text, const PgQuery__CopyStmt *copy);
#define COPY_STAGING_TABLE "_rowfence_copy"
