/* Which operator a name is likely to mean. The verifier sees the one that the server chooses. */
#pragma once

#include "rewrite/model/value.h"
#include "rewrite/text/qualified_name.h"

#define KIND(name) PG_QUERY__A__EXPR__KIND__AEXPR_##name

/* What is known of the operator that the server will choose. */
struct chosen_operator {
    oid result;
    bool built_in; /* whichever it is; those of extensions that were reviewed count as well */
    bool is_exact; /* neither operand is cast */
    unsigned traits;
};

/*
 * Refuses a name that can mean no allowed operator, and steers the server to one where it can.
 * `left` is NULL for a prefix operator, and `node` unless the operator is written between these two
 * operands.
 */
struct chosen_operator operator_choose(struct text *text, struct qualified_name name,
                                       const struct value *left, const struct value *right,
                                       const PgQuery__AExpr *node, int32_t location);
/* Whether it could be one of the database's own, which may fail on any value. */
bool operator_may_be_own(const struct analysis *analysis, const char *name,
                         const struct value *left, const struct value *right);
