/* A snapshot of the database's catalogs, and what the policy makes of each object in it. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "common/map.h"
#include "policy/policy.h"
#include "policy/tenant.h"

typedef uint32_t oid;

/* Objects that initdb made have lower oids. */
enum {
    FIRST_USER_OID = 16384
};

enum {
    MAX_KEY_COLUMNS = 32 /* the server's own limit */
};

/* Built-in types, whose oids are the same on every server. */
enum {
    TYPE_BOOL = 16,
    TYPE_NAME = 19,
    TYPE_INT8 = 20,
    TYPE_INT2 = 21,
    TYPE_INT4 = 23,
    TYPE_REGPROC = 24,
    TYPE_TEXT = 25,
    TYPE_OID = 26,
    TYPE_TID = 27,
    TYPE_XID = 28,
    TYPE_CID = 29,
    TYPE_JSON = 114,
    TYPE_CIDR = 650,
    TYPE_FLOAT4 = 700,
    TYPE_FLOAT8 = 701,
    TYPE_UNKNOWN = 705,
    TYPE_INET = 869,
    TYPE_TEXT_ARRAY = 1009,
    TYPE_ACLITEM = 1033,
    TYPE_ACLITEM_ARRAY = 1034,
    TYPE_BPCHAR = 1042,
    TYPE_VARCHAR = 1043,
    TYPE_DATE = 1082,
    TYPE_TIME = 1083,
    TYPE_TIMESTAMP = 1114,
    TYPE_TIMESTAMPTZ = 1184,
    TYPE_INTERVAL = 1186,
    TYPE_TIMETZ = 1266,
    TYPE_BIT = 1560,
    TYPE_NUMERIC = 1700,
    TYPE_RECORD = 2249,
    TYPE_ANY = 2276,
    TYPE_UUID = 2950,
    TYPE_REGCONFIG = 3734,
    TYPE_JSONB = 3802,
};

static inline bool type_is_integer(oid type)
{
    return type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8;
}

/* How a B-tree that is in the order of a text's bytes is searched. */
enum byte_order {
    BYTE_ORDER_BY_DEFAULT = 'b',     /* with < and >= */
    BYTE_ORDER_BY_COLLATE = 'c',     /* with those, and COLLATE "C" */
    BYTE_ORDER_BY_PATTERN_OPS = 'p', /* with ~<~ and ~>=~ */
};

/* What the indexes on one column, or on one expression, show and can do. */
struct indexing {
    bool is_short;              /* one of them takes no value of hundreds of megabytes */
    bool is_searchable;         /* GIN or GiST, which find the matches of a pattern */
    enum byte_order byte_order; /* or 0 */
};

/* One that every row has been through. */
struct indexed_expression {
    const char *sql;
    const char *trees; /* all of its index's expressions, as the server stores them */
    size_t position;   /* among those */
    struct indexing indexing;
};

/* An index that computes something for each row. A partition's part of one is not listed. */
struct computing_index {
    const char *name;
    const char *trees; /* its expressions, its predicate, and a VAR for each generated column */
};

struct column {
    const char *name;
    int16_t number; /* pg_attribute.attnum */
    oid type;
    int32_t typmod;
    const char *type_sql; /* as a cast names it, with its modifiers */
    const char *bare_type_sql;
    const char *default_sql;  /* NULL without a default; an identity column has one */
    const char *default_tree; /* as the server stores it; an identity column has none */
    char identity;            /* 'a' always, 'd' by default, or 0 */
    char generated;           /* 's' stored, 'v' computed where it is read, or 0 */
    bool not_null;
    oid collation;        /* 0 for the default one, or none */
    bool loose_collation; /* not deterministic */
    bool in_primary_key;
    bool is_indexed; /* here or in a descendant */
    bool is_unique;  /* by itself, among all rows */
    struct indexing indexing;
    bool in_index_predicate;
    bool in_unordered_index;   /* GiST, SP-GiST, hash or the like; here or in a descendant */
    bool bounds_partitions;    /* is in the key of a table that is partitioned by list or range */
    bool in_partition_key;     /* of this very table, by any method */
    bool in_own_check;         /* a CHECK that the table does not inherit names it */
    bool in_numrange_gist;     /* a GiST index subtracts its numbers from other rows' */
    bool set_by_trigger;       /* by its source, a BEFORE INSERT trigger may set it */
    const char *collation_sql; /* NULL for a type that has none */

    /* What the policy makes of it; see concealment.h. */
    bool is_hidden;
    const struct policy_expression *mask; /* or NULL */
    const char *mask_text;                /* as it was written */
    const char *tied_by;                  /* the name of what reads it with a concealed column */
    unsigned tied_events;                 /* the writes to it that are refused for that reason */
    bool is_tied_as_null;                 /* even setting it to NULL could tell something */
};

struct rewrite_rule {
    const char *name;
    enum write_event event;
};

struct index_element {
    const struct column *column; /* NULL for an expression */
    const char *sql;             /* with its collation; columns have no table before them */
    const char *operator_sql;    /* true of two values that conflict */
    oid operator_id;
    oid collation;
    bool is_equality;
};

/* A unique index or an exclusion constraint. */
struct unique_key {
    const char *name;
    bool is_inherited; /* a partition's part of its parent's index */
    bool is_exclusion;
    bool nulls_conflict;
    const char *predicate_sql;              /* or NULL */
    const char *partition_sql;              /* of a partition's own index: its bounds; else NULL */
    LIST_OF(const struct column *) columns; /* that its elements and predicate read */
    LIST_OF(struct index_element) elements;
    oid constraint;             /* or 0 */
    const char *predicate_tree; /* these two as the server stores them, or NULL */
    const char *expression_trees;
    bool is_valid;
};

/* The policy makes keys of its own. A write checks the last two as it does any other key. */
enum key_role {
    KEY_POINTS,     /* to a row of the parent */
    KEY_BACKWARDS,  /* from a row to those of the "parent", or of its heirs, that point to it */
    KEY_UNHELD,     /* from a column to itself: no row of its `holders` may have a new value */
    KEY_CONDITIONS, /* likewise, but the values must meet `visible_when`, and not `shared_when` */
};

struct foreign_key {
    const char *name;
    struct relation *child;
    struct relation *parent;
    size_t column_count;
    const struct column **columns;
    const struct column **parent_columns;
    bool enforced;
    char on_update; /* as in pg_constraint */
    char on_delete;
    bool validated;
    bool deferrable;
    bool initially_deferred;
    bool has_period;            /* its last column is a range that the parents must cover */
    const char **operators_sql; /* the constraint's own, with the parent's column on the left */
    const oid *operators;
    bool *set_on_delete; /* the columns that ON DELETE SET NULL or SET DEFAULT sets */
    enum key_role role;
    bool is_implied;                             /* by the policy; the server knows nothing of it */
    LIST_OF(const struct foreign_key *) holders; /* of KEY_UNHELD, each KEY_BACKWARDS */
};

enum access {
    ACCESS_NONE,  /* out of reach; `why_not` says why */
    ACCESS_OWNED, /* filtered by its `ownership` */
    ACCESS_SHARED,
    ACCESS_VIEW,     /* replaced by its definition, if the rewriter accepts that */
    ACCESS_SYSTEM,   /* in pg_catalog or information_schema */
    ACCESS_SEQUENCE, /* feeds a table that tenants write: it can be advanced, but not read */
};

struct relation {
    oid id;
    oid row_type;
    const char *schema;
    const char *name;
    char kind; /* pg_class.relkind; indexes and TOAST tables are not in the snapshot */
    struct column *columns;
    size_t column_count;
    struct foreign_key *keys;
    size_t key_count;
    LIST_OF(struct relation *) parents; /* by inheritance or partitioning */
    LIST_OF(struct relation *) children;
    LIST_OF(struct relation *) sequences; /* that its defaults draw from */
    LIST_OF(const char *) deferrable_constraints;
    LIST_OF(struct indexed_expression) indexed_expressions;
    LIST_OF(struct computing_index) computing_indexes;
    const char *view_sql;
    char check_option; /* of a view: 'l' local, 'c' cascaded, or 0 */
    bool is_barrier;   /* security_barrier */
    /* A table in this view whose row security treats the view's owner otherwise; or NULL. */
    const char *needs_owner_for;
    LIST_OF(const struct foreign_key *) referencing_keys;
    LIST_OF(struct rewrite_rule) rules;
    LIST_OF(struct unique_key) unique_keys;
    unsigned trigger_events;
    bool has_expression_index;
    bool has_unordered_index;
    bool has_before_insert_trigger;
    bool has_before_delete_trigger;
    bool calls_functions; /* the database's own, in a default, a constraint, an index or a policy */
    bool checks_call_functions;
    bool has_row_security; /* that binds the upstream role */
    bool is_partition_of_one_value;
    /*
     * A lock kept the server from printing its definition, or its generated columns and the
     * expressions of its indexes. Such a view cannot be used, and such a table cannot be written.
     */
    bool is_unread;

    LIST_OF(const char *) accepted; /* the names under its `accept` in the policy */
    bool is_listed;                 /* the policy has an entry for it */
    bool denied_by_rule;
    enum access access;
    const char *why_not;
    const struct ownership *ownership; /* NULL when its rows have no owners */
    unsigned forbidden_writes;         /* of enum write_event */
    bool is_stored_into;               /* by tenants; for a view, by way of its tables */
    /* What other tables' rules need checked in the rows of this one. */
    LIST_OF(struct foreign_key *) policy_keys;

    /* See concealment.h. */
    bool hides_columns;
    bool conceals_columns;   /* hides or masks some */
    bool conceals_sequence;  /* is, or draws on, a sequence that feeds a concealed column */
    bool has_misfit_columns; /* its `hide` or `mask` does not fit, so what to conceal is unknown */
    bool has_concealed_bounds;   /* a partition below a key that reads a concealed column */
    const char *concealed_use;   /* by which a view's definition reads what is concealed; or NULL */
    const char *deletes_tied_by; /* a key by which a DELETE would tell a concealed value; or NULL */
    LIST_OF(const char *) hidden_constraints;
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
    oid base; /* of a domain, the subtype of a range, or the range of a multirange */
    int32_t base_typmod;
    oid multirange; /* of a range */
    oid collation;  /* 0 for the default one, or none */
    oid relation;
    oid *check_functions; /* that a domain's constraints call, built-in ones aside */
    size_t check_function_count;
    bool allowed;
    bool reaches_denied_code; /* through an operator, a cast or a domain's constraint */
    struct type *next_of_name;
};

struct function {
    oid id;
    const char *schema;
    const char *name;
    const char *extension;
    char kind; /* pg_proc.prokind */
    char volatility;
    bool constructs_range; /* the server made it along with a range or multirange type */
    bool may_be_inlined;   /* the planner can put its body in the place of a call */
    bool returns_set;
    bool variadic;
    oid result;
    oid *arguments;
    size_t argument_count;
    size_t default_count;
    const char **output_names;
    oid *output_types;
    size_t output_count;
    bool allowed;
    struct function *next_of_name;
};

/* In FROM, the planner puts its query in its place, conditions and all. */
static inline bool function_is_like_a_view(const struct function *function)
{
    return function->id >= FIRST_USER_OID && function->may_be_inlined && function->returns_set &&
           function->volatility != 'v';
}

struct operator_entry {
    oid id;
    const char *schema;
    const char *name;
    const char *extension;
    oid left; /* 0 for a prefix operator */
    oid right;
    oid result;
    const struct function *function;
    bool orders_index; /* an index can give its entries in the order of this distance */
    bool allowed;
    struct operator_entry *next_of_name;
};

struct cast {
    oid id;
    oid source;
    oid target;
    char context;                    /* pg_cast.castcontext */
    const struct function *function; /* NULL when it needs none */
    bool allowed;
};

struct schema {
    oid id;
    const char *name;
    bool allowed;
    bool searchable; /* may be on the search path: allowed, built in, or an allowed extension's */
};

/*
 * An index, constraint, default, trigger or other thing that the catalogs describe, with the
 * objects that its description names. A kind is the name of a system catalog, where one fits.
 */
struct part {
    const char *kind;
    oid id;
    const char *name; /* of an index, constraint, extension, role or database; else NULL */
    const char **mentioned_kinds;
    oid *mentioned;
    oid *mentioned_columns; /* the number of a mentioned relation's column, or 0 */
    size_t mention_count;
};

/* As a column's number, in a view's mention of itself: it takes some relation's rows whole. */
enum {
    MENTIONS_WHOLE_ROW = INT16_MAX
};

struct catalog {
    struct arena arena;
    int server_version; /* as server_version_num */
    const char *database;
    const char *role;
    const char *encoding;
    bool has_rowfence_policies; /* from `harden --rls`, so sessions must name their tenants */
    bool has_loose_collations;
    bool conceals_columns; /* the policy hides or masks some */
    bool conceals_sequences;
    /* The upstream role's own settings. */
    int work_mem_kb, parallel_workers, statement_timeout_ms;

    LIST_OF(struct schema *) schemas;
    LIST_OF(struct relation *) relations;
    LIST_OF(struct type *) types;
    LIST_OF(struct function *) functions;
    LIST_OF(struct operator_entry *) operators;
    LIST_OF(struct cast) casts;
    LIST_OF(struct part) parts;
    LIST_OF(const char *) extensions;
    LIST_OF(const char *) allowed_extensions;
    LIST_OF(struct policy_expression *) expressions;

    struct map relations_by_name, relations_by_id;
    struct map types_by_name, types_by_id;
    struct map functions_by_name, functions_by_id;
    struct map operators_by_name, operators_by_id;
    struct map schemas_by_name, casts_by_types;
};

/* The catalog's texts point into the snapshot, which must outlive it. */
MUST_CHECK struct catalog *catalog_parse(const char *snapshot, size_t length, struct error *error);
void catalog_free(struct catalog *catalog);

/* Each returns NULL when there is none. */
struct schema *catalog_schema(const struct catalog *catalog, const char *name);
struct relation *catalog_relation(const struct catalog *catalog, const char *schema,
                                  const char *name);
struct relation *catalog_relation_by_id(const struct catalog *catalog, oid id);
struct type *catalog_type_by_id(const struct catalog *catalog, oid id);
const struct cast *catalog_cast(const struct catalog *catalog, oid source, oid target);
struct function *catalog_function_by_id(const struct catalog *catalog, oid id);
const struct operator_entry *catalog_operator_by_id(const struct catalog *catalog, oid id);
const struct column *relation_column(const struct relation *relation, const char *name);
/* It is a foreign table, or one of its descendants is. */
bool relation_has_foreign_rows(const struct relation *relation);
/* A trigger, its own or a descendant's, gets each row before it is deleted. */
bool relation_shows_deleted_rows(const struct relation *relation);
bool column_list_has(const struct column *const *columns, size_t count,
                     const struct column *column);
bool columns_in_unordered_index(const struct column *const *columns, size_t count);
/* Into the same columns, from columns of the same names: as a descendant's copy of a key is. */
bool foreign_keys_match(const struct foreign_key *left, const struct foreign_key *right);
/* A sequence numbers the rows that it points to, so their order tells only how many there are. */
bool key_is_serial(const struct foreign_key *key);
/* Whether the policy accepts this name for the table, or for an ancestor of it. */
bool relation_accepts(const struct relation *relation, const char *name);

/* The first of that name in any schema; `next_of_name` leads to the rest. */
struct type *catalog_types(const struct catalog *catalog, const char *name);
struct function *catalog_functions(const struct catalog *catalog, const char *name);
struct operator_entry *catalog_operators(const struct catalog *catalog, const char *name);

/* The type under any domains. */
oid catalog_base_type(const struct catalog *catalog, oid type);
const struct type *catalog_base_entry(const struct catalog *catalog, oid type);
/* The fields of a composite type or of a domain over one; else NULL. */
const struct relation *catalog_fields(const struct catalog *catalog, oid type);
/* A function that is not allowed and that casting to this type would run, or NULL. */
const struct function *catalog_denied_domain_check(const struct catalog *catalog, oid type);
/* regclass and its kin, aclitem, and what holds them: reading or printing one looks up a name. */
bool catalog_type_names_objects(const struct catalog *catalog, oid type);
bool catalog_allows_schema(const struct catalog *catalog, const char *name);
bool schema_is_system(const char *schema);
