/* What names and types say about secrets and people. These are guesses, for init and check. */
#pragma once

#include "policy/catalog.h"

bool column_looks_secret(const struct catalog *catalog, const struct relation *table,
                         const struct column *column);
/* Its rows are there only to let someone log in: keys, tokens or sessions. */
bool table_looks_like_credentials(const struct catalog *catalog, const struct relation *table);
bool table_looks_like_people(const struct relation *table);
