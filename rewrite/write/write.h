/* INSERT, UPDATE, DELETE and MERGE. Existing rows are filtered; new values are checked. */
#pragma once

#include "rewrite/analyse/query.h"
#include "rewrite/write/arbiters.h"
#include "rewrite/write/keys.h"

/* One write of a statement, or a COPY FROM. */
struct write {
    struct level *level;
    struct item *target; /* NULL for COPY */
    const struct relation *relation;
    struct keys keys;
    bool reaches_heirs; /* inheritance children, into which no key to the table points */

    bool inserts; /* it is an INSERT or a COPY */
    bool redraws_identities;
    const PgQuery__OnConflictClause *conflict;
    const struct item *excluded;
    struct arbiters arbiters;
    bool draws_identity; /* in the statement's own text, for a column that is GENERATED ALWAYS */

    /* For the statement's other writes; see siblings.h. */
    struct range range;
    struct outputs returning;
    struct key_list locks_parents_of;
    const char *rows_name;
    bool returns_something;
};

struct query write_statement(struct level *level, const Node *statement, struct range range);
/* Finds the table and its keys. Returns false after refusing. */
MUST_CHECK bool write_open(struct write *write, const PgQuery__RangeVar *name, const char *action);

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
void insert_analyse(struct write *write, const struct insertion *insertion);
/* What DEFAULT gives a column, for a query, where that word cannot stand. */
NEVER_NULL const char *insert_default(struct write *write, const struct column *column);

/* The list after SET, whose first token is `first`. Returns the token after it. */
size_t assignments_end(const struct text *text, size_t first);
void assignments_analyse(struct write *write, Node *const *targets, size_t count, size_t first);
