#pragma once

#include "rewrite/text/analysis.h"

/* The name that the server gives a column that has no label. */
NEVER_NULL const char *expression_name(const struct text *text, const Node *node);
