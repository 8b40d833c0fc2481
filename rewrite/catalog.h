/* A snapshot of the database's catalogs, and what the policy makes of each object in it. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/map.h"
#include "rewrite/tenant.h"

typedef uint32_t oid;

/* Objects that initdb made have lower oids. */
enum {
    FIRST_USER_OID = 16384
};

/*
 * Run with search_path set to pg_catalog alone, each query returns one text value. The first is the
 * snapshot; the second is cheap, and changes whenever the snapshot would.
 */
extern const char catalog_snapshot_sql[];
extern const char catalog_version_sql[];

struct column {
    const char *name;
    oid type;
    int32_t typmod;
    const char *type_sql;    /* as a cast names it, with its modifiers */
    const char *default_sql; /* NULL without a default */
    const char *sequence;    /* of an identity column, as a quoted and qualified name */
    char identity;           /* 'a' always, 'd' by default, or 0 */
    bool generated;
    bool not_null;
    bool has_own_collation;
};

struct foreign_key {
    const char *name;
    struct relation *parent;
    size_t column_count;
    const struct column **columns;
    const struct column **parent_columns;
    bool deferrable;
    char on_update; /* as in pg_constraint */
    char on_delete;
};

enum access {
    ACCESS_NONE,    /* out of reach; `why_not` says why */
    ACCESS_TENANT,  /* filtered by `tenant_column` */
    ACCESS_THROUGH, /* owned by the row that `through` points to */
    ACCESS_SHARED,
    ACCESS_VIEW,   /* replaced by its definition, if the rewriter accepts that */
    ACCESS_SYSTEM, /* in pg_catalog or information_schema */
};

struct relation {
    oid id;
    const char *schema;
    const char *name;
    char kind; /* pg_class.relkind; indexes and TOAST tables are not in the snapshot */
    oid row_type;
    struct column *columns;
    size_t column_count;
    struct foreign_key *keys;
    size_t key_count;
    LIST_OF(struct relation *) parents; /* by inheritance or partitioning */
    const char *view_sql;
    bool has_rules;
    bool has_before_row_trigger;

    enum access access;
    const char *why_not;
    bool denied_by_rule;
    const struct column *tenant_column;
    enum tenant_type tenant_type;
    uint32_t tenant_max_characters;
    const struct foreign_key *through;
};

struct type {
    oid id;
    const char *schema;
    const char *name;
    const char *extension; /* NULL unless one installed it; likewise below */
    char kind;             /* pg_type.typtype */
    char category;
    oid element; /* of an array */
    oid array;
    oid base; /* of a domain, or the subtype of a range */
    int32_t base_typmod;
    oid relation;
    bool allowed;
    struct type *next_of_name;
};

struct function {
    oid id;
    const char *schema;
    const char *name;
    const char *extension;
    char kind; /* pg_proc.prokind */
    char volatility;
    bool leakproof;
    bool strict;
    bool returns_set;
    bool variadic;
    oid result;
    oid *arguments;
    size_t argument_count;
    size_t default_count;
    const char **output_names;
    size_t output_count;
    bool allowed;
    struct function *next_of_name;
};

struct operator_entry {
    oid id;
    const char *schema;
    const char *name;
    const char *extension;
    oid left; /* 0 for a prefix operator */
    oid right;
    oid result;
    const struct function *function;
    bool allowed;
    struct operator_entry *next_of_name;
};

struct cast {
    oid id;
    oid source;
    oid target;
    char context;                    /* pg_cast.castcontext */
    const struct function *function; /* NULL when it needs none */
};

struct schema {
    oid id;
    const char *name;
    bool allowed;
};

struct catalog {
    struct arena arena;
    int server_version; /* as server_version_num */
    const char *database;
    const char *role;
    const char *encoding;
    bool has_rowfence_policies; /* from `harden --rls`, so sessions must name their tenants */

    LIST_OF(struct schema *) schemas;
    LIST_OF(struct relation *) relations;
    LIST_OF(struct type *) types;
    LIST_OF(struct function *) functions;
    LIST_OF(struct operator_entry *) operators;
    LIST_OF(struct cast) casts;
    LIST_OF(const char *) extensions;

    struct map relations_by_name, relations_by_id;
    struct map types_by_name, types_by_id;
    struct map functions_by_name, functions_by_id;
    struct map operators_by_name;
};

MUST_CHECK struct catalog *catalog_parse(const char *snapshot, size_t length, struct error *error);
void catalog_free(struct catalog *catalog);

/* Each returns NULL when there is none. */
struct schema *catalog_schema(const struct catalog *catalog, const char *name);
struct relation *catalog_relation(const struct catalog *catalog, const char *schema,
                                  const char *name);
struct relation *catalog_relation_by_id(const struct catalog *catalog, oid id);
struct type *catalog_type_by_id(const struct catalog *catalog, oid id);
const struct column *relation_column(const struct relation *relation, const char *name);

/* The first of that name in any schema; `next_of_name` leads to the rest. */
struct type *catalog_types(const struct catalog *catalog, const char *name);
struct function *catalog_functions(const struct catalog *catalog, const char *name);
struct operator_entry *catalog_operators(const struct catalog *catalog, const char *name);

/* The type under any domains. */
oid catalog_base_type(const struct catalog *catalog, oid type);
