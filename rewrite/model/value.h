/* What analysis knows about an expression: its type, the rows that it reads, and if it can fail. */
#pragma once

#include "rewrite/text/analysis.h"

struct item;

/* Never changed in place, so values can share one. */
struct item_set {
    struct item *const *items;
    size_t count;
};

/* These pass from any part of an expression to the whole. */
enum trait {
    TRAIT_FAILS = 1 << 0,    /* can raise an error, or has an effect, when it is evaluated */
    TRAIT_VARIES = 1 << 1,   /* is more than literals */
    TRAIT_VOLATILE = 1 << 2, /* differs from row to row, whatever the rows hold */
    TRAIT_SUBQUERY = 1 << 3,
    TRAIT_COSTLESS = 1 << 4,      /* the planner may count the part that fails as costing nothing */
    TRAIT_IN_PLACE = 1 << 5,      /* a copy of its text would mean something else */
    TRAIT_NAMES_OBJECTS = 1 << 6, /* may hold a regclass or the like; see value_check_mixing() */
    TRAIT_LOOSE_COLLATION = 1 << 7,
    /* Holds a comparison that the planner would try on every tenant's samples; see bounds.c. */
    TRAIT_BOUND = 1 << 8,
    TRAIT_RENAMED = 1 << 9, /* an edit has changed the name that the server would give its column */
    TRAIT_EDITED = 1 << 10, /* it holds an edit that a plain copy of its text would lack */
    TRAIT_LOCKS = 1 << 11,  /* or writes, so that a second evaluation would not be harmless */
    TRAIT_UNQUALIFIED = 1 << 12, /* it names a column without its table */
    TRAIT_STABLE_CALL = 1 << 13, /* the planner cannot compute it, even with the parameters */
    TRAIT_UNSTEADY = 1 << 14,    /* a subquery in it may follow the order in which rows are read */
    TRAIT_CARRIED = 1 << 15,     /* it equates a column with what can fail; see protect/gate.c */
    TRAIT_EQUATES = 1 << 16,     /* it equates two values that read rows */
    TRAIT_UNORDERED_KEY = 1 << 17, /* it reads a column of an unordered index */
    TRAIT_VAST = 1 << 18,          /* a subquery in it may cost more than the planner can count */
};

/* That of COLLATE, which beats any other, but only within its own query. */
#define EXPLICIT_COLLATION ((oid)UINT32_MAX - 1)
/* Comparing such a value may fail, even once it has been computed. */
#define DOUBTFUL_COLLATION ((oid)UINT32_MAX)

struct comparison;
struct output;

struct value {
    oid type;        /* 0 when not known; TYPE_UNKNOWN for an untyped literal or a parameter */
    uint32_t digits; /* a bound on a number's digits; 0 when there is none */
    oid collation;   /* 0 for the default one, which gives way to any other */
    unsigned traits;
    struct item_set reads;
    struct item_set feeds; /* the items whose values reach a part that can fail */

    /* These describe the expression's top node only. */
    bool is_parameter;
    uint32_t parameter;   /* its number */
    bool is_json_pattern; /* the right side of @>, which is safe only once its depth is tested */
    bool is_null;
    bool is_row;
    bool is_subquery;
    bool fails_steadily; /* such a subquery, if only its count of rows can make it fail */
    bool is_total;       /* an operator that adds no failure to those of its operands */
    bool is_reviewed; /* an operator that is built in, or of an extension whose source was read */
    bool is_constant; /* a literal, or arithmetic on literals, which the planner computes at once */
    bool is_key;      /* a column of its table's primary key */
    /* Or a window function. Not a trait, since the planner can fold one out of an expression. */
    bool is_aggregate;
    bool is_semi_join;           /* EXISTS, NOT EXISTS or IN, in the form that can become a join */
    bool is_surely_joined;       /* such an IN, which in WHERE is never left as a test on a scan */
    struct level *rows;          /* the query of EXISTS or IN */
    struct item *item;           /* of a plain column reference */
    const struct column *column; /* when that is a table's column */
    const struct output *output; /* that column, as the item has it */
    const struct output *passes; /* of a derived item's column: the inner one that it is */
    const struct comparison *comparison;
    const struct comparison *bounds; /* when this very comparison has TRAIT_BOUND */
    const struct comparison *match;  /* of a reviewed operator that is not total, such as ~ */
    const struct value *parts;       /* of AND, OR and NOT */
    const struct comparison *fields; /* of `(a, b) = (c, d)`, with the operands a, b, c and d */
};

/* `a = b`, `a IN (b, c)`, `a BETWEEN b AND c`, `a = ANY (b)` and the like. */
struct comparison {
    const PgQuery__AExpr *node;
    bool is_equality; /* a plain `=`, which the planner can hash and carry to other tables */
    bool is_by_field; /* of two rows: the operands are the left fields, and then the right */
    bool is_strict;   /* false or null whenever its left operand is null */
    size_t count;
    struct value *operands; /* one that the operator can fail on is marked as failing */
};

struct output {
    const char *name;
    struct value value;
};

struct outputs {
    struct output *items;
    size_t count;
    bool open; /* there may be more, and the positions of these are not known */
};

bool set_contains(struct item_set set, const struct item *item);
struct item_set set_of(struct analysis *analysis, struct item *item);
struct item_set set_union(struct analysis *analysis, struct item_set left, struct item_set right);

/* Makes `part` a part of `whole`, leaving the type and the top node's description alone. */
void value_absorb(struct analysis *analysis, struct value *whole, const struct value *part);
/* Its top node can fail, on anything that it reads. Even on constants: not all are folded. */
void value_may_fail(struct value *value);
bool value_has(const struct value *value, unsigned traits);
/* Whether a second evaluation, of a copy of its text, must give the same. */
bool value_is_repeatable(const struct value *value);
/* Gives it a type and what follows from that. */
void value_set_type(struct analysis *analysis, struct value *value, oid type, int32_t typmod);
void value_set_column_type(struct analysis *analysis, struct value *value,
                           const struct column *column);
/* The innermost column that it is, by way of subqueries and views; or else itself. */
const struct value *value_source(const struct value *value);
/* Of a known type that is neither an array nor a row. */
bool value_is_scalar(const struct analysis *analysis, const struct value *value);
/* The server finds that out only when it comes to compare them. */
bool value_collations_conflict(const struct value *left, const struct value *right);
/* The collation of what is made from both. */
oid value_joint_collation(const struct value *left, const struct value *right);
/* The collation of a subquery's column, as the query around it sees it. */
oid value_outer_collation(const struct value *column);

/* Adds a branch of CASE, COALESCE, UNION and the like, whose branches get one common type. */
struct value value_of_branches(const struct text *text, const struct value *branches, size_t count);
/*
 * A regclass prints the name of whatever it is made from, and a literal or number beside one is
 * silently made into one. So a value that names objects may share a type only with its own kind.
 */
void value_check_mixing(const struct text *text, const struct value *values, size_t count);

/* Whether a value can be passed for an argument of this type, as far as is known. */
bool value_may_pass(const struct analysis *analysis, const struct value *value, oid argument);
