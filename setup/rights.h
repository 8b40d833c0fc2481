/*
 * The privileges that the rewriter's SQL needs under a policy. `harden` grants exactly these, and
 * `check` asks for them.
 *
 * A hidden column is left out unless that SQL reads it by itself. Leaving out every one would fail
 *
 *     tables: {orders: {hide: [tenant_id]}}
 *
 * on the filter, and likewise on a mask or the check of a key.
 */
#pragma once

#include "policy/catalog.h"

enum privilege {
    PRIVILEGE_SELECT,
    PRIVILEGE_INSERT,
    PRIVILEGE_UPDATE,
    PRIVILEGE_DELETE,
    PRIVILEGE_REFERENCES,
    PRIVILEGE_COUNT,
};

extern const char *const privilege_names[PRIVILEGE_COUNT];

/* Each set has the bit 1 << privilege. */
struct rights {
    const struct relation *relation;
    unsigned on_table;
    unsigned *on_columns; /* one for each of the relation's columns */
    bool is_locked;       /* by the check of a key, whether or not tenants may change the row */
};

struct needs {
    struct arena *arena;
    bool read_only;
    struct map by_relation;
};

struct needs needs_find(struct arena *arena, const struct catalog *catalog, bool read_only);
void needs_free(struct needs *needs);
/* NULL for none. */
const struct rights *needs_on(const struct needs *needs, const struct relation *relation);

/* Whether tenants may write it in one of these ways, of enum write_event. */
bool relation_takes(const struct relation *relation, unsigned events);

/*
 * As GRANT lists them, or NULL for none. Each list of columns includes `tableoid`, by which
 * `harden` later knows the grant for its own.
 */
const char *rights_sql(struct arena *arena, const struct rights *rights);
