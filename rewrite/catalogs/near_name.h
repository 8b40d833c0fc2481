/* What a client may have meant by the name of a table that does not exist. */
#pragma once

#include "rewrite/text/analysis.h"

/* Makes the refusal's hint name the nearest table or view, if one is near enough. */
void near_name_suggest(const struct text *text, const PgQuery__RangeVar *name,
                       struct refusal *refusal);
