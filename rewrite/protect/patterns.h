#pragma once

#include "rewrite/model/condition.h"

/* For a condition that gets a guard. NULL unless it is a match that an index could serve. */
const struct pattern_key *patterns_find_key(const struct condition *condition);
