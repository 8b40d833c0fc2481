/* Patterns whose value is not known, but which a subquery lets through only if they are harmless.
 */
#pragma once

#include "verify/total.h"

/* Whether the operator cannot fail on account of its right operand. */
bool pattern_is_screened(const struct call *call, const struct operator_entry *entry);
