/* Keeps whatever can fail away from other tenants' rows, then adds the filters. */
#pragma once

#include "rewrite/text/analysis.h"

void protect_statement(struct analysis *analysis);
