/*
 * The SQL that is true of exactly the tenant's rows, for the rewriter, `harden` and `check` alike.
 *
 * Guarantees that it compares as the table's constraints do, whatever the search path. Assumes that
 * the caller's names and values are sound SQL. The tempting
 *
 *     EXISTS (SELECT FROM projects p WHERE p.code = tasks.code AND p.tenant_id = 7)
 *
 * also finds a row that tenant 7 put into an heir of `projects`, under another tenant's code; and a
 * schema on the path may have an `=` of its own for varchar.
 */
#pragma once

#include "policy/ownership.h"

/* What differs between the places where a predicate goes. */
struct dialect {
    struct arena *arena;
    const struct catalog *catalog;
    void *context;
    const char *(*name)(const struct dialect *dialect, const char *name);
    const char *(*new_alias)(const struct dialect *dialect);
    /* The right side of `tenant_id =`, such as `7` or `ANY (...)`. */
    const char *(*tenants)(const struct dialect *dialect, const struct ownership *ownership);
    /* The session's claim of this name, as text or NULL. */
    const char *(*claim)(const struct dialect *dialect, const char *name);
    /* Told when the SQL calls one of the database's functions; or NULL. */
    void (*note_call)(const struct dialect *dialect);
    bool parents_filter_themselves; /* as under row security */
    bool filters_parents_twice; /* once for the planner to make a join of, and once on the scan */
};

/* `values` has the SQL for each deciding column. The result can stand beside AND, OR and NOT. */
typedef const char *predicate_function(const struct dialect *dialect,
                                       const struct ownership *ownership,
                                       const char *const *values);

struct ownership_methods {
    predicate_function *read;  /* the tenant sees the row */
    predicate_function *write; /* it may change the row, or store it */
    /* Gives a partition or an heir the same ownership. Returns why it cannot, or NULL. */
    const char *(*inherit)(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child);
};

/* `alias.column` for each of these. */
NEVER_NULL const char **predicate_columns(const struct dialect *dialect, const char *alias,
                                          const struct column *const *columns, size_t count);
/* Of the `values` for all deciding columns, those for these. */
NEVER_NULL const char **predicate_pick(const struct dialect *dialect,
                                       const struct ownership *ownership, const char *const *values,
                                       const struct column *const *columns, size_t count);
/* Makes these deciding columns, unless they are already. */
void ownership_add_columns(struct arena *arena, struct ownership *ownership,
                           const struct column *const *columns, size_t count);
/* The table that a key points into, as FROM has to name it. */
NEVER_NULL const char *predicate_parent_table(const struct dialect *dialect,
                                              const struct foreign_key *key);
/* That the key's `values` point to the row called `parent`. */
NEVER_NULL const char *predicate_key_match(const struct dialect *dialect,
                                           const struct foreign_key *key, const char *parent,
                                           const char *const *values);
/* That they point to a row which the tenant sees, or may write. */
NEVER_NULL const char *predicate_finds_row(const struct dialect *dialect,
                                           const struct foreign_key *key, const char *const *values,
                                           bool to_write);
predicate_function predicate_false;

NEVER_NULL const char *predicate_equals(const struct catalog *catalog, const struct column *column);
/* With the parent's column on its left. */
NEVER_NULL const char *predicate_key_equals(const struct catalog *catalog,
                                            const struct foreign_key *key, size_t position);
