/* Which foreign keys and columns of a written table decide whose a row is, or what it points to. */
#pragma once

#include "rewrite/text/analysis.h"

struct key_list {
    const struct foreign_key **items;
    size_t count;
};

struct keys {
    const struct relation *relation;
    struct key_list checked; /* those that could point to another tenant's row */
    /* The same of an inheritance child, with a column that a write to its parent cannot name. */
    struct key_list out_of_sight;
    LIST_OF(const struct column *) in_numrange_gist; /* here or in a child */
    bool may_intercept_rows; /* a trigger or a rule can drop or change a new row, or its parent */
};

struct keys keys_of(struct analysis *analysis, const struct relation *relation, bool with_heirs);
/* Whether this column's numbers have to be of a length that a GiST index can measure. */
bool keys_bound_numbers(const struct keys *keys, const struct column *column);
/* Whether the values of this column are checked. */
bool keys_cover_column(const struct analysis *analysis, const struct keys *keys,
                       const struct column *column);

/* By name, since a partition has columns of its own. Either may be NULL. */
bool keys_same_column(const struct column *left, const struct column *right);
bool keys_has_column(const struct foreign_key *key, const struct column *column);
/* Whether the key can point to the rows of this table, itself or as a partition. */
bool keys_points_into(const struct foreign_key *key, const struct relation *relation);
