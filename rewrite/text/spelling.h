/* Refuses the tokens that this server would read otherwise than the parser did. */
#pragma once

#include "rewrite/text/analysis.h"

/* Names that a database which is not in UTF8 would fold or truncate, and so take for others. */
void spelling_check_names(const struct text *text);
/* 0x1F and 1_000, which PostgreSQL 13 and 14 read as a number and its label. */
void spelling_check_numbers(const struct text *text);
