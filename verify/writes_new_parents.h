/*
 * Guarantees that a parent which no lookup can see yet is one that this statement stores for the
 * tenant. Assumes that the write which stores it has its own checks confirmed.
 *
 *     WITH c AS (INSERT INTO customers VALUES (3) ON CONFLICT DO NOTHING) INSERT INTO orders ...
 *
 * is not enough. Customer 3 may be another tenant's, and then the INSERT stores nothing.
 */
#pragma once

#include "verify/writes_claims.h"

/* Whether the query's first columns are the keys of rows that this statement writes. */
bool are_written_parents(const struct claim *claim, struct scope *query);
