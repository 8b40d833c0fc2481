/* What a write's check claims of a key's values, and how copies of those values are recognised. */
#pragma once

#include "verify/writes_values.h"

/* That these values may be stored in the key. */
struct claim {
    const struct store *store;
    const struct foreign_key *key;
    struct value values[MAX_KEY_COLUMNS];
    bool needs_parent;   /* even for a null, or the value that the row has now */
    bool has_tried_lock; /* in an earlier arm of the same OR */
};

/* Rows of copied values: a VALUES list, or a select list that stands for each row of the source. */
struct copies {
    struct scope *scope;
    const struct node *row; /* NULL after the last */
    bool is_list;
};

struct claim claim_of(const struct store *store, const struct foreign_key *key,
                      const struct row *row, const struct column *const *columns);
/* That the scan's columns, which are the key's own or else its first ones, may be stored. */
struct claim claim_on(const struct claim *outer, const struct scan *scan);
bool key_points_into(const struct foreign_key *key, const struct relation *table);
bool claim_is_of_owning_key(const struct claim *claim);
/* A null in the owning key would leave the row to no one, unless NOT NULL then rejects it. */
bool claim_takes_null(const struct claim *claim, size_t position);
bool node_is_sublink(const struct node *node, int64_t kind);
struct scope *outline_not_exists(struct scope *scope, const struct node *test);
/*
 * Whether the conditions tie each value to its column of the scan: the parent's, the key's own for
 * the target, or else the first ones. The walk leaves those comparisons alone.
 */
bool claim_ties(const struct claim *claim, struct term where, const struct scan *scan);
bool copies_next(struct copies *copies, const struct claim *claim,
                 const struct column *const *columns);
bool outline_passes_columns(struct scope *query, const struct scan *scan, size_t count);
/* A DISTINCT on citext would leave 'A' out for 'a', though a parent's text tells them apart. */
bool claim_groups_as_parent(const struct claim *claim, const struct node *clauses);
/* `VALUES ...`, or `SELECT DISTINCT ... FROM s` where the INSERT stores each row of that `s`. */
struct copies copies_in(const struct claim *claim, struct scope *query);
bool value_is_default(const struct verifier *verifier, const struct value *value,
                      const struct column *column);
bool constant_is_text(const struct verifier *verifier, const struct node *node, const char *text);
