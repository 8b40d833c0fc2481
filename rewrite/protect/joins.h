#pragma once

#include "rewrite/model/condition.h"

/* Finds each `joined_parent`, and what other conditions examine. Call once guards are decided. */
void joins_find_parents(struct analysis *analysis);
/* Marks the tables whose filter holds the tenant in a subquery. */
void joins_hide_tenant(struct analysis *analysis);
