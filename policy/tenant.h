/* A tenant is text. It becomes SQL only here, as a literal checked against a column's type. */
#pragma once

#include "common/buf.h"

enum tenant_type {
    TENANT_SMALLINT,
    TENANT_INT,
    TENANT_BIGINT,
    TENANT_TEXT,
    TENANT_UUID,
    TENANT_TYPE_COUNT,
};

/*
 * Only one spelling of each value fits (`7` but not `07`, a UUID in lower case with its hyphens):
 * otherwise one tenant would have several names, and revoking one would miss the others.
 * `max_characters` is 0 for no limit.
 */
bool tenant_fits(const char *tenant, enum tenant_type type, size_t max_characters);
/* The tenant must fit. */
void tenant_add_literal(struct buf *out, const char *tenant, enum tenant_type type);
const char *tenant_type_name(enum tenant_type type);
