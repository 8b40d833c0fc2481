#pragma once

#include "rewrite/emit/writes_values.h"

/* What one key of a write may point to. */
struct parents {
    struct write *write;
    const struct foreign_key *key;
    LIST_OF(const char *) written; /* queries for the keys of rows that the statement writes */
    bool updates;
};

struct parents parents_of(struct write *write, const struct foreign_key *key, bool updates);
/* Counts the rows that this INSERT or a later one proposes as parents. `query` gives their keys. */
void parents_add_new_rows(struct parents *parents, const char *query);

/* `table.name` for each of the key's columns; without `columns`, `table.column1` and so on. */
NEVER_NULL const char **parents_columns(const struct parents *parents, const char *table,
                                        const struct column *const *columns);
/* True when these values may be stored. They must be names of our own, or read no column. */
NEVER_NULL const char *parents_test(const struct parents *parents, const char *const *values);
/* True when each row that this query gives may be. */
NEVER_NULL const char *parents_test_all(const struct parents *parents, const char *query);
/* Goes around an upsert's condition, to fail on another tenant's row. `also` may be NULL. */
struct wrapping parents_guard_conflict(struct write *write, const char *also);
