#pragma once

#include "rewrite/text/analysis.h"

/* Flags a statement whose plan would show what is hidden, and refuses EXPLAIN of it. */
void explain_check(const struct text *text);
