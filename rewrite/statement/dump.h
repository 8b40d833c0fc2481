/* The statements of pg_dump that cannot be run as they stand. */
#pragma once

#include "rewrite/text/analysis.h"

/* Returns whether it is one of them, having analysed what the server is to get in its place. */
bool dump_analyse(struct text *text, const Node *statement);
