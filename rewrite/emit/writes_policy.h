#pragma once

#include "rewrite/emit/writes_parents.h"

/* As parents_test(), for a key of any role. */
NEVER_NULL const char *policy_key_test(const struct parents *parents, const struct key_test *test,
                                       const char *const *values);
/* The boolean that fails where such a test does not hold. */
NEVER_NULL const char *policy_key_failure(const struct parents *parents);
