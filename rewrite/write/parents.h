/*
 * The SQL that shows a foreign key's parent to be the tenant's: a stored row, which it locks, or
 * one that the same statement writes.
 */
#pragma once

#include "rewrite/write/cte_writes.h"

/* What one key of a write may point to. */
struct parents {
    struct write *write;
    const struct foreign_key *key;
    struct queries written;  /* the keys of rows that the statement writes */
    bool ends_with_own_rows; /* the last of those are the rows of this very write */
    const char *current;     /* the value that the row has now, where keeping it needs no test */
    bool updates;
};

struct parents parents_of(struct write *write, const struct foreign_key *key);
/* Whether the rows that an INSERT or COPY proposes can be each other's parents. */
bool parents_include_own_rows(const struct write *write, const struct foreign_key *key);
/* Counts those rows as parents. `query` gives their keys. */
void parents_add_own_rows(struct parents *parents, const char *query);

/* `alias.column1`, `alias.column2` and so on, one for each of the key's columns. */
NEVER_NULL const char **parents_columns_of(const struct parents *parents, const char *alias);
/* True when these values may be stored. They must be names of our own, or read no column. */
NEVER_NULL const char *parents_test(const struct parents *parents, const char *const *values);
/* True when each row that this query gives may be. */
NEVER_NULL const char *parents_test_all(const struct parents *parents, const char *query);
/* True when the row that an upsert has met is the tenant's. */
NEVER_NULL const char *parents_test_conflict(struct write *write);
