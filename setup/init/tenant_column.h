/* Guesses which column names the tenant. */
#pragma once

#include "setup/init/draft_table.h"

/* The best first, then a few that come near it; or none. It overwrites the tables' verdicts. */
struct policy_names tenant_column_guess(struct draft_tables *tables);

/* Whether the name alone makes it likely. */
bool tenant_column_is_likely(const char *name);
