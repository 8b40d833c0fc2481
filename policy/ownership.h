/*
 * Whose a row is, as plain data. predicate.h makes the SQL, and each kind has a file, own_*.c.
 *
 * Guarantees that a row's owner follows from its deciding columns and from nothing else in it, so a
 * write that leaves them alone cannot move the row. Assumes that the snapshot is current.
 *
 * A table that is out of reach keeps its ownership. If it lost it, then with `users` denied
 *
 *     INSERT INTO orders (user_id) VALUES (42)
 *
 * could not be checked, and would tell whether another tenant has that user.
 */
#pragma once

#include "policy/catalog.h"

enum ownership_kind {
    OWNED_BY_COLUMN,
    OWNED_THROUGH_KEY,
    OWNED_BY_REFERRERS,
    OWNED_BY_ALL, /* a shared table, of which `visible_when` hides a part */
};

struct ownership {
    enum ownership_kind kind;
    const struct ownership_methods *methods; /* the kind's code, in predicate.h */
    const struct relation *relation;
    const struct column *const *columns; /* that decide; at least one */
    size_t column_count;
    size_t owner_column_count; /* the first ones; the rest are only read by conditions */

    bool stays_on_scan; /* else the planner may make the predicate a join, and test it late */
    bool is_cheap;      /* for one tenant, the planner takes no condition to be cheaper */

    const struct column *tenant_column; /* holds the tenant itself; or NULL */
    enum tenant_type tenant_type;
    uint32_t tenant_max_characters;            /* 0 for no limit */
    const struct foreign_key *parent_key;      /* the row is its parent's owner's; or NULL */
    LIST_OF(const struct foreign_key *) links; /* one of these must lead to a visible row */
    /* A plain `=` on `parent_key` pairs a visible parent with visible rows alone. */
    bool follows_join;

    /* Either may be NULL. If both are, so are the next two. */
    const struct policy_expression *shared_when, *visible_when;
    const struct foreign_key *conditions; /* the check of both, on a row that is stored */
    const struct ownership *unconditional;

    /* These also follow from the tables that it is owned through. */
    bool is_narrowed; /* a session may see only some of its tenant's rows */
    bool shares_rows; /* it may see rows that it must not change */
    bool is_read_only;
};

/* Tenants read and write it, each their own rows. Its rows can have owners without that. */
static inline bool relation_is_owned(const struct relation *relation)
{
    return relation->access == ACCESS_OWNED;
}

/* A lock holds up whoever else changes the row, so it takes the right to change some. */
static inline bool relation_may_be_locked(const struct relation *relation)
{
    return relation->ownership && (~relation->forbidden_writes & (EVENT_UPDATE | EVENT_DELETE));
}

/* These take any relation, with an ownership or without. */
static inline const struct column *ownership_tenant_column(const struct relation *relation)
{
    return relation->ownership ? relation->ownership->tenant_column : NULL;
}

static inline const struct foreign_key *ownership_parent_key(const struct relation *relation)
{
    return relation->ownership ? relation->ownership->parent_key : NULL;
}

static inline bool ownership_shares_rows(const struct relation *relation)
{
    return relation->ownership && relation->ownership->shares_rows;
}

static inline bool ownership_depends_on(const struct relation *relation,
                                        const struct column *column)
{
    const struct ownership *ownership = relation->ownership;
    return ownership && column_list_has(ownership->columns, ownership->column_count, column);
}
