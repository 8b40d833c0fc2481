/* Names that a database which is not in UTF8 would fold or truncate otherwise than the parser. */
#pragma once

#include "rewrite/text/analysis.h"

/* Refuses them, since the server could take such a name for another item than analysis did. */
void spelling_check_names(const struct text *text);
