/*
 * The checks on values that a write stores: the tenant column holds the tenant, and each foreign
 * key points to one of the tenant's own rows. They run inside the statement, on each value before
 * it reaches a constraint, because a unique violation would betray another tenant's key.
 */
#pragma once

#include "rewrite/write/assigned_values.h"
#include "rewrite/write/write.h"

/* All have the same columns in the same order. */
struct rows {
    struct row *items;
    size_t count;
    bool updates;
    const char *source;   /* the WITH query that holds them all, if one row stands for those */
    const char *each_row; /* something that varies with the row being written, or NULL */
};

/* Appends a cell, marked as DEFAULT, for each checked column that a new row leaves out. */
void checks_add_omitted(const struct write *write, struct row *row);
void checks_apply(struct write *write, struct rows rows);

/* A boolean that raises the error which the proxy turns into a refusal. */
NEVER_NULL const char *checks_failure(struct analysis *analysis, const char *marker,
                                      const char *table, const char *name);
