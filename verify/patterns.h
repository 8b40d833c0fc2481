/* Patterns whose value is unknown, but which a subquery lets through only if they are harmless. */
#pragma once

#include "verify/verifier.h"

/* Whether the operator cannot fail on account of this right operand, which is not volatile. */
bool pattern_is_screened(const struct verifier *verifier, const struct operator_entry *entry,
                         oid collation, const struct node *operand);
