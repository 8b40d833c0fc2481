/* Guesses who owns each table's rows, by following links up to the tenant column. */
#pragma once

#include "setup/init/draft_table.h"

bool column_can_hold_tenant(const struct catalog *catalog, const struct column *column);

/* Replaces every earlier verdict. `tenant_column` may be NULL. Returns how many have an owner. */
size_t owners_settle(struct draft_tables *tables, const char *tenant_column);
