#pragma once

#include "rewrite/text/analysis.h"

/* Chooses the checks for each write that analysis has found in the client's text, or refuses. */
void writes_decide(struct text *text);
