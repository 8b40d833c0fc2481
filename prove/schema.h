/* The user's relations, and whose rows each one holds according to the policy. */
#pragma once

#include "prove/options.h"
#include "prove/sql.h"

enum ownership {
    OWNED_BY_NO_ONE, /* out of reach, so empty in a private copy */
    OWNED_BY_ALL,
    OWNED_BY_COLUMN,
    OWNED_THROUGH,
    OWNED_BY_REFERRERS,
    OWNED_AS_VIEW,
};

struct columns {
    const struct table_column **items;
    size_t count;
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
    struct columns sources;   /* what a generated column is made from */

    bool is_hidden;
    const char *mask; /* on the alias `t`, or NULL */
    bool decides;     /* `shared_when` or `visible_when` reads it */
};

/* A foreign key. One that only the policy states has no `id`, `name` or `definition`. */
struct reference {
    Oid id;
    const char *name;
    const char *definition; /* as it follows ALTER TABLE ... ADD */
    bool is_inherited;
    bool is_accepted;
    bool dangles;    /* on a copy, some row points to one that was left out */
    bool is_missing; /* and so the copy could not have the key at all */
    struct table *child;
    struct table *parent;
    struct columns columns;
    struct columns parent_columns;
};

/* Conditions on the alias `t`. */
struct row_conditions {
    const char *visible;
    const char *unnarrowed; /* those too that `visible_when` hides */
    const char *writable;
    const char *sampled; /* what the two worlds hold */
    /* These two read no concealed column, and so may pick more than they should. */
    const char *writable_on_copy;
    const char *read_back; /* visible, in SQL that a tenant may send */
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
    LIST_OF(struct reference *) references;

    enum ownership ownership;
    struct columns owner; /* the tenant column, those of `through`, or those that referrers hold */
    const struct reference *through; /* an ancestor's, for a table that inherits its rule */
    LIST_OF(const struct reference *) referrers;
    const char *shared_when; /* as the policy has them, or NULL */
    const char *visible_when;
    unsigned forbidden_writes; /* of enum write_event */
    bool conceals;             /* it has a hidden or a masked column */
    struct row_conditions rows;
};

struct object {
    Oid catalog;
    Oid id;
};

struct schema {
    LIST_OF(struct table *) tables; /* in order of their oids */
    LIST_OF(struct object) unmet;   /* what a copy with masked values must do without */
};

MUST_CHECK bool schema_load(struct arena *arena, PGconn *source, struct schema *schema,
                            struct error *error);
/* Fills in the second half of each table. Fails on a rule that does not fit the database. */
MUST_CHECK bool schema_apply_policy(struct arena *arena, struct schema *schema,
                                    const struct prove_options *options, struct error *error);

struct table *schema_table(const struct schema *schema, Oid id);
struct table *schema_table_by_name(const struct schema *schema, const char *in, const char *name);
const struct table_column *table_column_by_number(const struct table *table, int number);
bool table_is_tenants(const struct table *table);
/* Whether some of its rows may be everyone's, by its own `shared_when` or a parent's. */
bool table_has_shared_rows(const struct table *table);
/* Whether it is in reach and holds rows itself, unlike a view or a partitioned table. */
bool table_is_copied(const struct table *table);
/* Whether a copy, which cannot load rows into its kind, has a plain table in its place. */
bool table_needs_stand_in(const struct table *table);
bool column_is_concealed(const struct table_column *column);
bool columns_contain(struct columns columns, const struct table_column *column);
/* Those that are not generated. */
struct columns table_stored_columns(struct arena *arena, const struct table *table);
/* `a, b, c` */
NEVER_NULL const char *columns_sql(struct arena *arena, struct columns columns);
