/*
 * `tenant_column`: a row is the tenant's if this column equals the tenant.
 *
 * Guarantees that two tenants never equal one value: the type is one that tenant.h spells in one
 * way only, and the collation is deterministic unless the policy accepts the column. Under a
 * case-blind one, `WHERE tenant_id = 'acme'` finds the rows of ACME, in keys and policies too.
 */
#pragma once

#include "policy/catalog.h"

/* Sets the relation's `ownership`. Returns why it cannot, or NULL. */
const char *own_by_column(struct catalog *catalog, struct relation *relation, const char *name);
bool column_confuses_tenants(const struct relation *relation, const struct column *column);
