/* Has the server read each of the policy's expressions, without running it or locking a table. */
#pragma once

#include "common/claim_list.h"
#include "policy/ruleset.h"

/*
 * Gives each expression its tree, or adds to the ruleset's problems. The verifier finds an
 * expression by that tree, so a table whose expression has none cannot be used. `claims` are those
 * that the SQL to be verified holds; NULL stands for the stand-ins of claim_add_literal(). Fails
 * only when the server cannot be asked.
 */
MUST_CHECK bool expressions_resolve(struct ruleset *ruleset, const char *upstream,
                                    const struct claim_list *claims, struct error *error);
