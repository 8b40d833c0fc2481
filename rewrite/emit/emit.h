/*
 * The one place where the text is changed. Analysis, the checks on writes and protection leave
 * facts and decisions; this folder turns them into edits, and decides nothing.
 */
#pragma once

#include "rewrite/emit/steps.h"

struct steps emit_statement(struct analysis *analysis);
