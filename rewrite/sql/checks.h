/*
 * The checks on values that a write stores: the tenant column holds the tenant, and each foreign
 * key points to one of the tenant's own rows. They run inside the statement, on each value before
 * it reaches a constraint, because a unique violation would betray another tenant's key.
 */
#pragma once

#include "rewrite/sql/write.h"

/* The value that one row gives one column. */
struct cell {
    const struct column *column; /* NULL when the table has none of that name */
    struct value value;
    struct range range; /* the client's tokens; empty when `sql` is all there is */
    const char *sql;    /* in place of the tokens, or NULL */
    bool is_default;
    bool is_partial; /* it assigns to an element or a field */
    bool is_current; /* an UPDATE leaves it alone, so it cannot carry a check */

    /* The checks' results: what goes around the value, and the value again for other checks. */
    const char *before;
    const char *after;
    const char *copy;
};

struct row {
    struct cell *items;
    size_t count;
};

struct rows {
    struct row *items;
    size_t count;
    const char *source;   /* when the cells are columns of a subquery, its alias; else NULL */
    const char *each_row; /* something that varies with the row being written, or NULL */
};

struct key_list {
    const struct foreign_key **items;
    size_t count;
};

/* The foreign keys of a table that could point to another tenant's row. */
struct key_list checks_keys(struct job *job, const struct relation *relation);
bool checks_cover_column(struct job *job, const struct relation *relation,
                         const struct column *column);
/* Whether a row may point to another row of the same statement. */
bool checks_need_own_rows(const struct write *write);
struct cell *row_find(struct row row, const struct column *column);

/* Appends a cell, marked as DEFAULT, for each checked column that a new row leaves out. */
void checks_add_omitted(const struct write *write, struct row *row);
/* All rows have the same columns in the same order. */
void checks_apply(const struct write *write, struct rows rows);

/* A cell's value with its checks, for SQL of our own; or the same put in place in the text. */
NEVER_NULL const char *cell_sql(struct job *job, const struct cell *cell);
void cell_edit(struct text *text, const struct cell *cell);

/* A boolean that raises the error which the proxy turns into a refusal. */
NEVER_NULL const char *checks_failure(struct job *job, const char *marker, const char *table,
                                      const char *name);
