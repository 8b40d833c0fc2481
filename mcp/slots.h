/* A limit on how many things run at once, in all and for one tenant. Any thread may use it. */
#pragma once

#include "common/base.h"

struct slots;
NEVER_NULL struct slots *slots_new(size_t most, size_t most_per_tenant);
void slots_free(struct slots *slots);

MUST_CHECK bool slots_take(struct slots *slots, const char *tenant);
void slots_give_back(struct slots *slots, const char *tenant);
