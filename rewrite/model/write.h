/* A write: what analyse/ finds in it, and which checks write/ chooses for it. */
#pragma once

#include "policy/ownership.h"
#include "rewrite/model/scope.h"

/* The value that one row gives one column. */
struct assigned_value {
    const struct column *column;
    struct value value;
    struct range range; /* the client's tokens, which the columns of a star share; or empty */
    const char *sql;    /* in place of the tokens, or NULL */
    bool is_default;
    bool was_default;          /* before it was spelled out */
    bool is_partial;           /* it assigns to an element or a field */
    const struct column *part; /* in an INSERT, a column of that part's type, if it has one */
    bool is_current;           /* an UPDATE leaves it alone, so it cannot carry a check */
    bool gives_set;
    bool must_be_tenant;
    bool must_be_short;         /* see write/keys.c */
    const char *before, *after; /* what emit/ has put around it so far */
};

struct row {
    struct assigned_value *items;
    size_t count;
};

/* All have the same columns in the same order. */
struct rows {
    struct row *items;
    size_t count;
};

/* One row's test of a foreign key. It goes around one of the key's values, the carrier. */
struct key_test {
    struct row row;
    struct assigned_value *carrier;
    bool has_default; /* the table itself gives the value */
    bool is_shared;   /* it can be made on copies of the values, together with other rows' */
};

struct key_check {
    const struct foreign_key *key;
    bool counts_own_rows;                  /* the new rows can be each other's parents */
    LIST_OF(struct write *) later_parents; /* INSERTs further on, whose rows can be as well */
    LIST_OF(struct key_test) tests;
};

/* A part of a write that gives values to columns. MERGE and an upsert have several. */
struct store {
    bool updates;
    enum {
        SOURCE_VALUES, /* VALUES, DEFAULT VALUES, or the expressions of a SET list */
        SOURCE_QUERY,  /* INSERT … SELECT, SET (a, b) = (SELECT …), or COPY's input */
        SOURCE_OPAQUE, /* SET (a, b) = something whose values are not known */
    } source;
    struct range range; /* of the source */
    struct row columns; /* those that it gives, without values */
    struct rows values;
    bool is_open;       /* the query's number of columns is not known */
    Node *const *names; /* INSERT's list of columns, or the whole SET list */
    size_t name_count;
    struct range clause; /* from the list of columns to the end of the source */
    PgQuery__OverridingKind overriding;
    const struct item *merge_source;

    /* What write/ has decided. */
    bool is_checked_as_query;
    bool checks_ahead;   /* all rows are checked before the first is stored */
    struct row proposed; /* `columns`, and then the defaults that arbiters read */
    struct rows checked; /* the values with those that checks need; for a query, one row */
    LIST_OF(struct key_check) key_checks;
};

/* A unique key or exclusion constraint on which ON CONFLICT DO NOTHING would skip a row. */
struct arbiter {
    const struct relation *table; /* the one that is written, or a partition of it */
    const struct unique_key *key;
    bool spans_tenants;
    bool is_foreseen; /* the values that it compares are known before the row is inserted */
};

struct arbiters {
    struct arbiter *items;
    size_t count;
    /* A row that is skipped needs no parent for these. */
    LIST_OF(const struct foreign_key *) spared_keys;
    bool are_blind; /* another tenant's conflicting row cannot be looked up beforehand */
};

struct key_list {
    const struct foreign_key **items;
    size_t count;
};

/* One INSERT, UPDATE, DELETE or MERGE of a statement, or a COPY FROM. */
struct write {
    struct analysis *analysis;
    struct text *text;
    struct level *level;
    const Node *node;    /* NULL for COPY */
    struct item *target; /* likewise */
    struct range range;
    const struct relation *relation;
    bool reaches_heirs; /* inheritance children, into which no key to the table points */
    bool inserts;       /* it is an INSERT or a COPY */
    bool deletes;
    bool is_positioned; /* by WHERE CURRENT OF */
    bool redraws_identities;
    LIST_OF(struct store) stores;
    const PgQuery__OnConflictClause *conflict;
    const struct item *excluded; /* of an upsert */
    struct range before_where;   /* of UPDATE or an upsert: from SET to where WHERE would stand */
    struct range copy_condition; /* after the WHERE of a COPY; or empty */
    size_t
        copied_count; /* of its store's columns; the rest are defaults that the condition reads */
    struct outputs returning;
    bool has_returning;
    Node *const *returned; /* the items of the client's RETURNING */
    size_t returned_count;

    /* What write/ has decided. */
    LIST_OF(struct write *) earlier; /* the CTE writes whose rows it can read */
    struct key_list checked_keys;    /* those that could point to another tenant's row */
    struct key_list heirs_keys; /* the same, with a column that only an inheritance child has */
    LIST_OF(const struct column *) short_columns;
    bool may_intercept_rows;  /* a trigger or a rule can drop or change a new row, or its parent */
    struct arbiters arbiters; /* none unless one spans tenants, or they spare a key */

    /* What emit/ has written so far. */
    bool draws_identity; /* in the statement's own text, for a column that is GENERATED ALWAYS */
    struct key_list locks_parents_of;
    const char *rows_name;
};

/* Refuses a value that needs a check and cannot have one. */
#define REFUSE_UNCHECKED(text, offset, hint, ...)                                              \
    refusal_hint(refuse(text, offset, SQLSTATE_NOT_SUPPORTED, "unchecked-value", __VA_ARGS__), \
                 "%s", hint)

/* By name, since a partition has columns of its own. Either may be NULL. */
bool same_column(const struct column *left, const struct column *right);
struct assigned_value *row_find(struct row row, const struct column *column);
/* The names of the columns from `first` on, with a comma before all but column 0. */
NEVER_NULL const char *row_names(struct analysis *analysis, struct row row, size_t first);
/* Whether there is a value, and a copy of its text is sure to give what is stored. */
bool assigned_is_repeatable(const struct assigned_value *assigned);
/* What gives an untyped value its type: its column or the part of it; NULL if that is not known. */
const struct column *assigned_destination(const struct assigned_value *assigned);
/* The type to give an untyped value, such that storing it then does what storing it would have. */
NEVER_NULL const char *column_input_type(struct analysis *analysis, const struct column *column);
/* For a kind of write that the table's rule does not allow. */
void write_refuse_forbidden(const struct write *write, int32_t offset);
