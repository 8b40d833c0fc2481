/*
 * Guarantees that no write can test a guess at a concealed value. A column that meets one in a
 * constraint, a mask, a condition or a stored expression is tied to it, and the rewriter and the
 * verifier refuse the writes that `tied_events` names, also those of a key's action. Assumes that
 * it is settled which columns are concealed.
 *
 *     UPDATE users SET name = 'guess'      beside CHECK (name <> password)
 */
#pragma once

#include "policy/catalog.h"

void concealment_tie_columns(struct catalog *catalog);
