/* The rest of each rule, once owners are settled: referenced tables, secrets and shared rows. */
#pragma once

#include "setup/init/draft_table.h"

void refine_rules(struct draft_tables *tables);
