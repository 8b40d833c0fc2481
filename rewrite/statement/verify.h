/* A second opinion on the rewritten SQL, which shares no logic with the code that wrote it. */
#pragma once

#include "rewrite/text/analysis.h"

/*
 * Parses `sql` again and refuses unless it is one statement in which every table is named with its
 * schema, is within reach, and has its filter as a top-level part of the condition that governs it.
 * No column may be a forbidden call in disguise (verify_fields.h).
 */
void verify_sql(struct text *text, const char *sql);
