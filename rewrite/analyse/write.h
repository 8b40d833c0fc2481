/* The walk over INSERT, UPDATE, DELETE and MERGE. It describes a write, and checks nothing. */
#pragma once

#include "rewrite/analyse/query.h"
#include "rewrite/model/write.h"

struct query write_statement(struct level *level, const Node *statement, struct range range);
NEVER_NULL struct write *write_new(struct level *level, const Node *statement, struct range range);
/* Finds the table. Returns false after refusing. */
MUST_CHECK bool write_open(struct write *write, const PgQuery__RangeVar *name, const char *action);
/* The column that a write names, or NULL after refusing. */
const struct column *write_find_column(const struct text *text, const struct relation *relation,
                                       const char *name, int32_t offset);

/*
 * Completes a store whose `clause`, `names` and `overriding` are set. `select` is the source of
 * INSERT and `values` that of MERGE; with neither it is DEFAULT VALUES.
 */
void insert_analyse(struct write *write, struct store store, const PgQuery__SelectStmt *select,
                    Node *const *values, size_t value_count);

/* The list after SET, whose first token is `first`. Returns the token after it. */
size_t assignments_end(const struct text *text, size_t first);
void assignments_analyse(struct write *write, Node *const *targets, size_t count, size_t first);
/* A list in parentheses, with its stars spelled out. Returns false when one cannot be. */
MUST_CHECK bool row_analyse(struct level *level, Node *const *nodes, size_t count, size_t open,
                            struct row *row);

/* All that lies between the target and RETURNING. */
void merge_analyse(struct write *write, const PgQuery__MergeStmt *node);
