/* What init, check and harden all ask about a catalog, and how they spell its names. */
#pragma once

#include <libpq-fe.h>

#include "common/buf.h"
#include "rewrite/catalog.h"

/* Tenants read and write it, each their own rows. */
bool relation_is_owned(const struct relation *relation);
/* Its rows have owners, even if it is out of reach. */
bool relation_has_owners(const struct relation *relation);
bool relation_is_partition(const struct relation *relation);

/* Whether the key cannot join two tenants' rows, given that both tables' rows have owners. */
bool key_stays_in_tenant(const struct relation *child, const struct foreign_key *key);

/* As SQL, always quoted. */
NEVER_NULL const char *sql_name(struct arena *arena, const char *name);
NEVER_NULL const char *sql_relation(struct arena *arena, const struct relation *relation);
NEVER_NULL const char *sql_columns(struct arena *arena, const struct column *const *columns,
                                   size_t count);
/* `parent.a = child.x AND ...`, for these aliases. */
NEVER_NULL const char *sql_key_join(struct arena *arena, const struct foreign_key *key,
                                    const char *child, const char *parent);

/* As a YAML value that stays on one line, in quotes if it has to be. */
NEVER_NULL const char *yaml_text(struct arena *arena, const char *text);

/* One row of a query's result. The columns are found by name. */
struct row {
    const PGresult *result;
    int index;
};

NEVER_NULL const char *row_text(struct row row, const char *column);
bool row_flag(struct row row, const char *column);
oid row_oid(struct row row, const char *column);
