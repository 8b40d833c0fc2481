/* COPY, in both directions and only to or from the client. */
#pragma once

#include "rewrite/text/analysis.h"

void copy_analyse(struct text *text, const PgQuery__CopyStmt *copy);
