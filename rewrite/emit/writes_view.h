#pragma once

#include "rewrite/text/analysis.h"

/*
 * For an analysed statement that writes through views: starts its analysis anew from `blank`, on a
 * text that writes to what those views read. Returns that text's statement; NULL after refusing.
 */
const Node *views_expand(struct analysis *analysis, const struct analysis *blank);
