/* INSERT, UPDATE, DELETE and MERGE. Existing rows are filtered; new values are checked. */
#pragma once

#include "rewrite/sql/query.h"

/* One statement's target. */
struct write {
    struct level *level;
    struct item *target;
    const struct relation *relation;
    /* Every row is stored as given, or the statement fails; so one may be another's parent. */
    bool stores_every_row;
};

struct query write_statement(struct level *level, const Node *statement, struct range range);
/* The table that a write names, or NULL after refusing. */
const struct relation *write_find_table(struct text *text, const PgQuery__RangeVar *name,
                                        const char *action);

/*
 * The part of INSERT, or of MERGE's INSERT, after the table's name: columns, OVERRIDING and rows.
 * `select` is the source of INSERT and `values` that of MERGE; with neither it is DEFAULT VALUES.
 */
struct insertion {
    struct range range;
    Node *const *columns;
    size_t column_count;
    PgQuery__OverridingKind overriding;
    const PgQuery__SelectStmt *select;
    Node *const *values;
    size_t value_count;
};
void insert_analyse(const struct write *write, const struct insertion *insertion);

/* The list after SET, whose first token is `first`. Returns the token after it. */
size_t assignments_end(const struct text *text, size_t first);
void assignments_analyse(const struct write *write, Node *const *targets, size_t count,
                         size_t first);
