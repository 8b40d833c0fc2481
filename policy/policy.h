/* What the configuration says tenants may reach. Plain data; `line` is for error messages. */
#pragma once

#include "common/base.h"

enum table_rule_kind {
    RULE_TENANT_COLUMN,
    RULE_THROUGH,
    RULE_SHARED,
    RULE_DENY,
};

struct table_rule {
    const char *table; /* `name` or `schema.name`, unquoted and in its exact case */
    enum table_rule_kind kind;
    /* The tenant column; for `through`, a column of the foreign key or the constraint's name. */
    const char *column;
    int line;
};

struct policy_name {
    const char *name;
    int line;
};

struct policy_names {
    struct policy_name *items;
    size_t count;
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
    struct table_rule *tables;
    size_t table_count;
    struct acceptance *acceptances;
    size_t acceptance_count;
    struct policy_names functions; /* `name` or `schema.name` */
    struct policy_names extensions;
    bool explain_costs;
    bool explain_analyze;
};
