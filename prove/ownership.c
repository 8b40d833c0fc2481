/* A second reading of the policy, kept apart from the rewriter's on purpose. */
#include <string.h>

#include "common/buf.h"
#include "prove/schema.h"

struct reading {
    struct arena *arena;
    const struct schema *schema;
    const struct policy *policy;
    const char *test; /* what follows a tenant column in a condition */
    struct error *error;
};

static bool is_in_listed_schema(const struct policy *policy, const struct table *table)
{
    for (size_t i = 0; i < policy->schemas.count; i++)
        if (strcmp(policy->schemas.items[i].name, table->schema) == 0)
            return true;
    return false;
}

/* A rule that names the schema outranks one that does not. */
static const struct table_rule *find_rule(const struct policy *policy, const struct table *table)
{
    AUTO_FREE char *qualified = xasprintf("%s.%s", table->schema, table->name);
    const struct table_rule *found = NULL;
    for (size_t i = 0; i < policy->table_count; i++) {
        const struct table_rule *rule = &policy->tables[i];
        if (strcmp(rule->table, qualified) == 0)
            return rule;
        if (strcmp(rule->table, table->name) == 0)
            found = rule;
    }
    return found;
}

static const struct table_column *find_column(struct columns columns, const char *name)
{
    for (size_t i = 0; name && i < columns.count; i++)
        if (strcmp(columns.items[i]->name, name) == 0)
            return columns.items[i];
    return NULL;
}

/* `name` is the constraint's, or a column's; of several keys with that column, the narrowest. */
static const struct reference *find_reference(const struct table *table, const char *name)
{
    const struct reference *found = NULL;
    for (size_t i = 0; i < table->references.count; i++) {
        const struct reference *reference = &table->references.items[i];
        if (strcmp(reference->name, name) == 0)
            return reference;
        if (find_column(reference->columns, name) &&
            (!found || reference->columns.count < found->columns.count))
            found = reference;
    }
    return found;
}

static bool own_by_column(const struct reading *reading, struct table *table, const char *name)
{
    const struct table_column *column = find_column(table->columns, name);
    if (column) {
        table->ownership = OWNED_BY_COLUMN;
        LIST_ADD(reading->arena, table->owner, column);
    }
    return column != NULL;
}

static bool own_through(const struct reading *reading, struct table *table,
                        const struct reference *reference)
{
    if (!reference)
        return false;
    table->ownership = OWNED_THROUGH;
    table->through = reference;
    for (size_t i = 0; i < reference->columns.count; i++)
        LIST_ADD(reading->arena, table->owner,
                 find_column(table->columns, reference->columns.items[i]->name));
    return true;
}

/* Gives `table` the rule of `ruler`, which is the table itself or one of its ancestors. */
static bool apply_rule(const struct reading *reading, struct table *table,
                       const struct table *ruler)
{
    if (!is_in_listed_schema(reading->policy, ruler))
        return true;
    const struct table_rule *rule = find_rule(reading->policy, ruler);
    if (rule && rule->kind == RULE_DENY)
        return true;
    if (ruler->kind == 'v' && !(rule && rule->kind == RULE_SHARED)) {
        table->ownership = OWNED_AS_VIEW;
        return true;
    }
    if (!rule) {
        const char *name = reading->policy->tenant_column;
        if ((ruler->kind == 'r' || ruler->kind == 'p') && find_column(ruler->columns, name))
            own_by_column(reading, table, name);
        return true;
    }
    if (rule->kind == RULE_SHARED) {
        table->ownership = OWNED_BY_ALL;
        return true;
    }
    bool is_through = rule->kind == RULE_THROUGH;
    if (is_through ? own_through(reading, table, find_reference(ruler, rule->column))
                   : own_by_column(reading, table, rule->column))
        return true;
    return error_set(reading->error, "%s:%d: %s has no %s \"%s\"", reading->policy->file,
                     rule->line, ruler->sql, is_through ? "foreign key on" : "column",
                     rule->column);
}

/* The eldest ancestor that is in reach decides, since the table's rows are read through it. */
static bool classify(const struct reading *reading, struct table *table, const struct table *ruler)
{
    if (ruler->inherits && !classify(reading, table, ruler->inherits))
        return false;
    return table->ownership != OWNED_BY_NO_ONE || apply_rule(reading, table, ruler);
}

/* The table goes by `t` at depth 0, and its parents by `t1`, `t2` and so on. */
static bool add_condition(const struct reading *reading, const struct table *table, size_t depth,
                          struct buf *sql)
{
    const char *alias = depth ? arena_printf(reading->arena, "t%zu", depth) : "t";
    if (table->ownership == OWNED_BY_COLUMN) {
        buf_printf(sql, "%s.%s%s", alias, table->owner.items[0]->sql, reading->test);
        return true;
    }
    if (table->ownership != OWNED_THROUGH || depth > reading->schema->tables.count)
        return false;

    const struct reference *through = table->through;
    buf_printf(sql, "EXISTS (SELECT FROM %s t%zu WHERE ", through->parent->sql, depth + 1);
    for (size_t i = 0; i < through->columns.count; i++)
        buf_printf(sql, "t%zu.%s = %s.%s AND ", depth + 1, through->parent_columns.items[i]->sql,
                   alias, through->columns.items[i]->sql);
    bool reaches_tenant = add_condition(reading, through->parent, depth + 1, sql);
    buf_add_byte(sql, ')');
    return reaches_tenant;
}

bool schema_apply_policy(struct arena *arena, struct schema *schema, const struct policy *policy,
                         const char *tenant, struct error *error)
{
    const char *test = arena_printf(arena, " = %s", sql_quoted(arena, tenant));
    struct reading reading = {arena, schema, policy, test, error};
    for (size_t i = 0; i < schema->tables.count; i++)
        if (!classify(&reading, schema->tables.items[i], schema->tables.items[i]))
            return false;

    for (size_t i = 0; i < schema->tables.count; i++) {
        struct table *table = schema->tables.items[i];
        AUTO_BUF struct buf condition = {0};
        if (!table_is_tenants(table))
            buf_add_text(&condition, table->ownership == OWNED_BY_NO_ONE ? "false" : "true");
        else if (!add_condition(&reading, table, 0, &condition))
            return error_set(error, "%s: the `through` rule of %s never reaches a tenant column",
                             policy->file, table->sql);
        table->is_own = arena_strdup(arena, buf_text(&condition));
    }
    return true;
}

void schema_sample_tenants(struct arena *arena, struct schema *schema, const char *tenants)
{
    /* As text, because the tenant columns of two tables may differ in type. */
    struct reading reading = {
        .arena = arena, .schema = schema, .test = arena_printf(arena, "::text IN (%s)", tenants)};
    for (size_t i = 0; i < schema->tables.count; i++) {
        struct table *table = schema->tables.items[i];
        AUTO_BUF struct buf condition = {0};
        table->is_sampled = add_condition(&reading, table, 0, &condition)
                                ? arena_strdup(arena, buf_text(&condition))
                                : table->is_own;
    }
}
