/* What the configuration says tenants may reach. Plain data; `line` is for error messages. */
#pragma once

#include "common/base.h"

/* A name or an expression, as it was written. It is NULL where the key was not given. */
struct policy_name {
    const char *name;
    int line;
};

struct policy_names {
    struct policy_name *items;
    size_t count;
};

enum table_rule_kind {
    RULE_DEFAULT, /* what the table would have without an entry */
    RULE_TENANT_COLUMN,
    RULE_THROUGH,
    RULE_REFERENCED_BY,
    RULE_SHARED,
    RULE_DENY,
};

/* Bits, as in pg_trigger.tgtype. */
enum write_event {
    EVENT_INSERT = 4,
    EVENT_DELETE = 8,
    EVENT_UPDATE = 16,
    EVERY_WRITE_EVENT = EVENT_INSERT | EVENT_DELETE | EVENT_UPDATE,
};

struct table_rule {
    const char *table; /* `name` or `schema.name`, unquoted and in its exact case */
    enum table_rule_kind kind;
    /* The tenant column; for `through`, a column of the foreign key or the constraint's name. */
    const char *column;
    int line;

    struct policy_name references;     /* `table.column`, for `through` without a foreign key */
    struct policy_names referenced_by; /* each `table.column` */
    struct policy_name shared_when;
    struct policy_name visible_when;
    struct policy_names hidden;
    struct policy_names masked; /* the columns */
    struct policy_names masks;  /* and, in the same order, their expressions */
    unsigned forbidden_writes;  /* of enum write_event */
};

/* A table's `accept`: rules, keys and the like that rowfence cannot show to be safe. */
struct acceptance {
    const char *table; /* as in a table_rule */
    struct policy_names names;
    int line;
};

struct policy {
    const char *file;
    struct policy_names schemas;
    const char *tenant_column; /* may be NULL */
    bool only_listed;
    struct table_rule *tables;
    size_t table_count;
    struct acceptance *acceptances;
    size_t acceptance_count;
    struct policy_names functions; /* `name` or `schema.name` */
    struct policy_names extensions;
    bool explain_costs;
    bool explain_analyze;
};
