/*
 * SQL that the operator wrote in the policy: `shared_when`, `visible_when` or a mask.
 *
 * Guarantees that it stands as one operand wherever it is put, that it reads only the row which it
 * is given, and that a claim in it is only ever a value. Columns are found by their names alone, so
 * it assumes that the server confirms the reading (loader/expressions.c). Pasting the text would
 * not do: in
 *
 *     SELECT * FROM docs d, (SELECT true AS is_public) x
 *
 * the name `is_public` no longer means the table's column.
 */
#pragma once

#include "policy/classifier.h"
#include "policy/predicate.h"

/* Some text, and then a column or a claim; after the last text there is neither. */
struct expression_part {
    const char *sql;
    size_t column; /* its place in `columns`, from 1; or 0 */
    const char *claim;
};

struct policy_expression {
    const struct relation *relation;
    const char *origin;   /* file, line, table and key, for errors */
    const char *type_sql; /* that it is cast to; NULL for a condition */
    LIST_OF(struct expression_part) parts;
    LIST_OF(const struct column *) columns; /* that it reads, each once */
    bool is_plain; /* it only compares columns, constants and claims, so no row can make it fail */
    bool calls_function; /* by the name of one of the database's own */
    /* The server's tree, in which a VAR's number is a place in `columns`. NULL if it has none. */
    const char *tree;
};

/*
 * `masked` is the column that it stands for, or NULL for a condition. Reports what does not fit,
 * and then returns NULL. An heir or a partition needs a reading of its own.
 */
struct policy_expression *expression_read(struct classifier *classifier,
                                          const struct relation *relation, const char *key,
                                          struct policy_name text, const struct column *masked);

/* Whether it says `column IS NULL`, and no more. */
bool expression_is_null_test(const struct policy_expression *expression,
                             const struct column *column);

/* `values` has the SQL for each of its `columns`. */
NEVER_NULL const char *expression_sql(const struct dialect *dialect,
                                      const struct policy_expression *expression,
                                      const char *const *values);
