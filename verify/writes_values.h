/* What a write stores, and which other expressions are sure to give the same. */
#pragma once

#include "verify/scope.h"

/* A part of the tree, with the query that its columns belong to. */
struct term {
    struct scope *scope;
    struct node *node;
};

struct value {
    enum {
        VALUE_UNKNOWN, /* it could differ on a second evaluation */
        VALUE_DEFAULT,
        VALUE_COLUMN,
        VALUE_EXPRESSION,
    } kind;
    const struct scan *scan; /* of a column */
    int64_t number;
    struct term origin; /* where it is computed, before any cast to its column's type */
    bool is_assigned;
    bool needs_no_cast; /* the column itself is what is stored */
};

struct row {
    struct value *values;         /* for each column of the table */
    LIST_OF(struct term) checked; /* conditions that hold, or the row would not be stored */
};

/* The rows of an INSERT, or a SET list. MERGE and an upsert have several. */
struct store {
    struct scope *scope;
    const struct scan *target;
    const struct relation *table;
    bool updates;
    bool redraws_identities;
    struct scope *source; /* the query of INSERT ... SELECT */
    LIST_OF(struct row) rows;
};

/* A scope for a query that has not been walked, with only its scans filled in. */
NEVER_NULL struct scope *outline_query(struct verifier *verifier, struct scope *parent,
                                       struct node *query);
NEVER_NULL struct scope *outline_sublink(struct scope *scope, const struct node *sublink);
/* The query behind a scan; an empty one if there is none. Each scan of a WITH query has its own. */
NEVER_NULL struct scope *outline_scan(struct scan *scan);
/* The only item in FROM, or NULL. */
struct scan *outline_sole_scan(const struct scope *scope);
/* Whether a query has no clause but a select list, FROM, OFFSET 0 and those that are named. */
bool outline_keeps_to(const struct scope *scope, const enum field *clauses);
#define outline_has_only(scope, ...) outline_keeps_to(scope, FIELD_LIST(__VA_ARGS__))

static inline struct node *outline_where(const struct scope *scope)
{
    return node_field(node_field(scope->query, F_jointree), F_quals);
}

/* Fills in the rows. `owner` holds the list of targets, in its field `list`. */
void values_read(struct store *store, const struct node *owner, enum field list);
/* By name, since a partition has columns of its own. NULL if the table has none such. */
const struct value *row_value(const struct store *store, const struct row *row,
                              const struct column *column);

bool value_is_null(const struct value *value, const struct column *column);
/* What a term gives once it is cast to the column's type. It follows no check or sublink. */
struct value value_of_copy(struct term copy, const struct column *column);
/*
 * Whether the term gives the value as the column stores it. The term then holds nothing but casts,
 * columns, and a copy of an expression that the walk meets where it is stored.
 */
bool value_has_copy(const struct value *value, const struct column *column, struct term copy);

struct node *without_casts_to(const struct catalog *catalog, const struct column *column,
                              struct node *node);
/* The x of a bare `(SELECT x)`; or else the term itself. */
struct term term_unwrapped(struct term term);
bool term_is_column(struct term term, const struct scan *scan, int64_t number);
bool term_is_repeatable(struct term term);
bool is_false(const struct verifier *verifier, const struct node *node);
/* A tree from the snapshot; NULL if there is none, or it cannot be read. */
struct node *stored_tree(const struct verifier *verifier, const char *text);
/* Whether the node is that expression, on whichever columns. */
bool is_like_stored(const struct verifier *verifier, const struct node *node,
                    const struct node *tree);
