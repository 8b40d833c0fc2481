/* What a statement gave. Rows are digested as they arrive, so their number is not limited. */
#pragma once

#include "prove/sql.h"

struct result_column {
    const char *name;
    Oid type;
    Oid table; /* where its values come from, or InvalidOid */
    int table_column;
    uint64_t digest; /* of its values, in any order */
    bool varies;     /* between runs on the same data */
};

struct row {
    const char **values; /* NULL for SQL's NULL */
    uint64_t digest;
};

struct row_set {
    const char *table; /* NULL for the statement's own result */
    LIST_OF(struct result_column) columns;
    uint64_t row_count;
    uint64_t digest;
    bool count_varies;
    LIST_OF(struct row) rows; /* fewer than `row_count` when there was no room for all */
};

struct outcome {
    struct arena arena;
    size_t kept_bytes;
    char sqlstate[6]; /* empty after success */
    const char *message;
    const char *detail;
    const char *schema; /* these three as the error names them, or empty */
    const char *table;
    const char *constraint;
    bool has_position;
    bool has_context; /* it arose in a function */
    const char *tag;
    LIST_OF(struct row_set) sets; /* the result, then each table that was read back */
};

void outcome_free(struct outcome *outcome);
#define AUTO_OUTCOME CLEANUP(outcome_free)

/*
 * Fills a zeroed outcome, and fails only when the connection is lost. It uses the extended
 * protocol, where the server takes one statement at a time: none can smuggle in a COMMIT.
 */
MUST_CHECK bool outcome_run(struct outcome *outcome, PGconn *connection, const char *sql,
                            const char *copy_data, struct error *error);
/* Adds a table's rows to an outcome. Returns false, adding nothing, if they cannot be read. */
bool outcome_read_back(struct outcome *outcome, PGconn *connection, const char *table,
                       const char *condition);

uint64_t outcome_digest_text(const char *text);
/* Unlike the set's own digest, this follows the order of its rows, as far as they were kept. */
uint64_t row_set_order(const struct row_set *set);

bool outcome_failed(const struct outcome *outcome);
bool outcome_has_sqlstate(const struct outcome *outcome, const char *prefix);
/* Row order is not compared. */
bool outcomes_match(const struct outcome *got, const struct outcome *expected);
bool row_sets_match(const struct row_set *got, const struct row_set *expected);
bool row_sets_have_same_columns(const struct row_set *got, const struct row_set *expected);
