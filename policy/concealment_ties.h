/*
 * Guarantees that no write can test a guess at a concealed value. A column that a constraint, a
 * mask or a condition compares with one is tied to it, and the rewriter and the verifier refuse the
 * writes that `tied_events` names. Assumes that it is settled which columns are concealed.
 *
 *     UPDATE users SET name = 'guess'      beside CHECK (name <> password)
 */
#pragma once

#include "policy/catalog.h"

void concealment_tie_columns(struct catalog *catalog);
