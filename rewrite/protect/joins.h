#pragma once

#include "rewrite/model/condition.h"

/* Marks the tables whose filter holds the tenant in a subquery. */
void joins_hide_tenant(struct analysis *analysis);
