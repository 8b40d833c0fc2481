/* The system catalogs, and the built-in functions that take the name or the oid of an object. */
#pragma once

#include "verify/scope.h"

/* Whether this scan of a system catalog shows only what the policy does. */
bool objects_open_catalog(struct scan *scan);
/* Whether a built-in function that is not allowed by itself is safe with these arguments. */
bool objects_allow_call(struct verifier *verifier, const struct node *call,
                        const struct function *function);
