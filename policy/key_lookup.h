/*
 * DO NOTHING looks a row up among all tenants' rows by a copy of the index's definition. That is
 * safe only if the index has run the same code on each of them. Under
 *
 *     UNIQUE (code) WHERE kind IN ('flag', 'switch') AND value::boolean
 *
 * it cast only the flags, but a scan tests the cheaper condition first.
 */
#pragma once

#include "policy/catalog.h"

bool key_can_be_looked_up(const struct catalog *catalog, const struct unique_key *key);
