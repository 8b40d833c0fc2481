/* The edits for facts about settings, prepared statements and EXPLAIN. */
#pragma once

#include "rewrite/model/facts.h"

void emit_session_fact(struct text *text, const struct fact *fact);
