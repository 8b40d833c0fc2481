/*
 * Analysis follows the fields that it knows, and a forgotten field is the classic leak. So a walk
 * by the tree's descriptors first lists every node that matters, and the lists must agree.
 */
#pragma once

#include "rewrite/text/analysis.h"

/* Walks a statement's tree, within the depth limit, before it is analysed. */
NEVER_NULL struct text *text_new(struct analysis *analysis, const struct parsed *parsed,
                                 const PgQuery__RawStmt *statement);
void text_mark_analysed(struct text *text, const Message *message);
/* Refuses unless analysis has reached every node that could reach data or run code. */
void text_check_analysed(struct text *text);
