/*
 * Finds the descriptions in the catalogs that may hold a tenant's id, such as that of
 *
 *   CREATE INDEX orders_of_acme ON orders (placed_at) WHERE tenant_id = 'acme'
 *
 * Such an object is hidden whole, since its name often says as much as its definition, and from
 * every tenant, since one plan serves them all. The constant's value is never looked at: `> 41` and
 * `LIKE 'ac%'` tell of tenants too. It assumes that catalog_parts.sql has listed every column that
 * stands in one expression with a constant, and decides which of those columns hold tenants' ids.
 */
#pragma once

#include "policy/catalog.h"

struct tenant_columns {
    const struct catalog *catalog;
    struct map names;
    struct map domains;
};

struct tenant_columns tenant_columns_find(const struct catalog *catalog);
void tenant_columns_free(struct tenant_columns *columns);

/* For a part that tells of a constant, the set of shown.h that holds its object. Else NULL. */
const char *constant_holder(const struct part *part);
bool constant_may_name_tenant(const struct tenant_columns *columns, const struct part *constant);
