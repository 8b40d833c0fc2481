/* Lists the tables and views of the allowed schemas, and how they point to one another. */
#pragma once

#include "setup/init/draft_table.h"

struct draft_tables links_find(struct arena *arena, const struct catalog *catalog);
