/* The user's relations, and whose rows each one holds according to the policy. */
#pragma once

#include "policy/policy.h"
#include "prove/sql.h"

enum ownership {
    OWNED_BY_NO_ONE, /* out of reach, so empty in a private copy */
    OWNED_BY_ALL,
    OWNED_BY_COLUMN,
    OWNED_THROUGH,
    OWNED_AS_VIEW,
};

struct table_column {
    const char *name; /* as the policy spells it */
    const char *sql;  /* quoted */
    const char *type;
    const char *base_type;     /* under a domain, and without modifiers */
    const char *implicit_cast; /* a type to which the user's own implicit cast leads, or NULL */
    int number;
    bool is_text;
    bool is_generated;
    bool is_identity;
    bool has_default;
    bool not_null;
    bool is_unique;           /* part of some unique index */
    bool is_key;              /* part of a primary key, or of either end of a foreign key */
    bool is_indexed_strictly; /* an index could refuse a value: as a repeat, or in an expression */
};

struct columns {
    const struct table_column **items;
    size_t count;
};

struct reference {
    Oid id;
    const char *name;
    struct table *parent;
    struct columns columns;
    struct columns parent_columns;
};

struct table {
    Oid id;
    const char *schema;
    const char *name;
    const char *sql; /* quoted and qualified */
    char kind;       /* pg_class.relkind */
    bool is_readable;
    struct table *inherits;
    struct columns columns;
    struct columns primary_key;
    LIST_OF(struct reference) references;

    enum ownership ownership;
    struct columns owner;            /* the tenant column, or the columns of `through` */
    const struct reference *through; /* an ancestor's, for a table that inherits its rule */
    const char *is_own;              /* a condition on the alias `t` */
    const char *is_sampled;          /* likewise, for the rows that the two worlds hold */
    int64_t copied_rows;
};

struct schema {
    LIST_OF(struct table *) tables; /* in order of their oids */
};

MUST_CHECK bool schema_load(struct arena *arena, PGconn *source, struct schema *schema,
                            struct error *error);
/* Fills in the second half of each table. Fails on a rule that does not fit the database. */
MUST_CHECK bool schema_apply_policy(struct arena *arena, struct schema *schema,
                                    const struct policy *policy, const char *tenant,
                                    struct error *error);

/* Sets `is_sampled`, given the tenants as a list of literals. */
void schema_sample_tenants(struct arena *arena, struct schema *schema, const char *tenants);

struct table *schema_table(const struct schema *schema, Oid id);
struct table *schema_table_by_name(const struct schema *schema, const char *in, const char *name);
const struct table_column *table_column_by_number(const struct table *table, int number);
bool table_is_tenants(const struct table *table);
/* Whether it is in reach and holds rows itself, unlike a view or a partitioned table. */
bool table_is_copied(const struct table *table);
/* Whether a copy, which cannot load rows into its kind, has a plain table in its place. */
bool table_needs_stand_in(const struct table *table);
bool columns_contain(struct columns columns, const struct table_column *column);
/* Those that are not generated. */
struct columns table_stored_columns(struct arena *arena, const struct table *table);
/* `a, b, c` */
NEVER_NULL const char *columns_sql(struct arena *arena, struct columns columns);
