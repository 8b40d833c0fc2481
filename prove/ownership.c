/* A second reading of the policy, kept apart from the rewriter's on purpose. */
#include <string.h>

#include "prove/conditions.h"

struct reading {
    struct arena *arena;
    const struct schema *schema;
    const struct prove_options *options;
    const struct policy *policy;
    struct error *error;
};

static bool is_in_listed_schema(const struct policy *policy, const struct table *table)
{
    for (size_t i = 0; i < policy->schemas.count; i++)
        if (strcmp(policy->schemas.items[i].name, table->schema) == 0)
            return true;
    return false;
}

static bool is_qualified_name(const char *name, const struct table *table)
{
    AUTO_FREE char *qualified = xasprintf("%s.%s", table->schema, table->name);
    return strcmp(name, qualified) == 0;
}

static bool is_name(const char *name, const struct table *table)
{
    return strcmp(name, table->name) == 0 || is_qualified_name(name, table);
}

/* A rule that names the schema outranks one that does not. */
static const struct table_rule *find_rule(const struct policy *policy, const struct table *table)
{
    const struct table_rule *found = NULL;
    for (size_t i = 0; i < policy->table_count; i++) {
        const struct table_rule *rule = &policy->tables[i];
        if (is_qualified_name(rule->table, table))
            return rule;
        if (strcmp(rule->table, table->name) == 0)
            found = rule;
    }
    return found;
}

/* Whether the table or an ancestor has `name` under its `accept`; for NULL, has that key at all. */
static bool accepts(const struct policy *policy, const struct table *table, const char *name)
{
    for (size_t i = 0; i < policy->acceptance_count; i++) {
        const struct acceptance *acceptance = &policy->acceptances[i];
        bool has_name = !name;
        for (size_t k = 0; name && k < acceptance->names.count; k++)
            has_name |= strcmp(acceptance->names.items[k].name, name) == 0;
        if (has_name && is_name(acceptance->table, table))
            return true;
    }
    return table->inherits && accepts(policy, table->inherits, name);
}

/* Only this file changes a column once it has been loaded. */
static struct table_column *find_column(struct columns columns, const char *name)
{
    for (size_t i = 0; name && i < columns.count; i++)
        if (strcmp(columns.items[i]->name, name) == 0)
            return (struct table_column *)columns.items[i];
    return NULL;
}

static bool lacks(const struct reading *reading, int line, const char *owner, const char *kind,
                  const char *name)
{
    return error_set(reading->error, "%s:%d: %s has no %s \"%s\"", reading->policy->file, line,
                     owner, kind, name);
}

/* One end of a key. */
struct end {
    struct table *table;
    struct table_column *column;
};

/* Finds `table.column` or `schema.table.column`. A table beside `near` outranks its namesakes. */
static bool find_end(const struct reading *reading, struct policy_name path,
                     const struct table *near, struct end *end)
{
    *end = (struct end){0};
    for (const char *dot = strchr(path.name, '.'); dot; dot = strchr(dot + 1, '.')) {
        AUTO_FREE char *name = xstrndup(path.name, (size_t)(dot - path.name));
        for (size_t i = 0; i < reading->schema->tables.count; i++) {
            struct table *table = reading->schema->tables.items[i];
            if (is_name(name, table) && is_in_listed_schema(reading->policy, table) &&
                find_column(table->columns, dot + 1) &&
                (!end->table || strcmp(table->schema, near->schema) == 0))
                *end = (struct end){table, find_column(table->columns, dot + 1)};
        }
    }
    if (!end->table)
        lacks(reading, path.line, "the database", "column", path.name);
    return end->table != NULL;
}

/* `name` is the constraint's, or a column's; of several keys with that column, the narrowest. */
static const struct reference *find_reference(const struct table *table, const char *name,
                                              const struct table *parent)
{
    const struct reference *found = NULL;
    for (size_t i = 0; i < table->references.count; i++) {
        const struct reference *reference = table->references.items[i];
        if (parent && reference->parent != parent)
            continue;
        if (reference->name && strcmp(reference->name, name) == 0)
            return reference;
        if (find_column(reference->columns, name) &&
            (!found || reference->columns.count < found->columns.count))
            found = reference;
    }
    return found;
}

/* A key that the policy states, whether or not a constraint does too. */
static const struct reference *state_reference(const struct reading *reading, struct end from,
                                               struct end to)
{
    const struct reference *known = find_reference(from.table, from.column->name, to.table);
    if (known && known->columns.count == 1 && known->parent_columns.items[0] == to.column)
        return known;
    struct reference *reference = ARENA_NEW(reading->arena, struct reference);
    *reference = (struct reference){.child = from.table, .parent = to.table};
    LIST_ADD(reading->arena, reference->columns, from.column);
    LIST_ADD(reading->arena, reference->parent_columns, to.column);
    LIST_ADD(reading->arena, from.table->references, reference);
    from.column->is_key = to.column->is_key = true;
    return reference;
}

static void own(const struct reading *reading, struct table *table, enum ownership ownership,
                struct columns columns)
{
    table->ownership = ownership;
    for (size_t i = 0; i < columns.count; i++)
        LIST_ADD(reading->arena, table->owner, find_column(table->columns, columns.items[i]->name));
}

static bool own_by_column(const struct reading *reading, struct table *table,
                          const struct table *ruler, const char *name)
{
    const struct table_column *column = find_column(ruler->columns, name);
    if (column)
        own(reading, table, OWNED_BY_COLUMN, (struct columns){&column, 1});
    return column != NULL;
}

static bool own_through(const struct reading *reading, struct table *table, struct table *ruler,
                        const struct table_rule *rule)
{
    struct end from = {ruler, find_column(ruler->columns, rule->column)};
    struct end to = {0};
    if (rule->references.name && !find_end(reading, rule->references, ruler, &to))
        return false;
    table->through = to.table && from.column ? state_reference(reading, from, to)
                                             : find_reference(ruler, rule->column, NULL);
    if (!table->through)
        return lacks(reading, rule->line, ruler->sql, to.table ? "column" : "foreign key on",
                     rule->column);
    own(reading, table, OWNED_THROUGH, table->through->columns);
    return true;
}

/* Without a foreign key, a referrer holds the primary key. */
static bool own_by_referrers(const struct reading *reading, struct table *table,
                             struct table *ruler, const struct table_rule *rule)
{
    for (size_t i = 0; i < rule->referenced_by.count; i++) {
        struct end from;
        if (!find_end(reading, rule->referenced_by.items[i], ruler, &from))
            return false;
        const struct reference *key = find_reference(from.table, from.column->name, ruler);
        if (!key && ruler->primary_key.count != 1)
            return lacks(reading, rule->line, ruler->sql, "key for", from.column->name);
        if (!key) {
            struct end to = {ruler, find_column(ruler->columns, ruler->primary_key.items[0]->name)};
            key = state_reference(reading, from, to);
        }
        LIST_ADD(reading->arena, table->referrers, key);
        if (i == 0)
            own(reading, table, OWNED_BY_REFERRERS, key->parent_columns);
    }
    table->forbidden_writes = EVERY_WRITE_EVENT;
    return true;
}

/* Gives `table` the rule of `ruler`, which is the table itself or one of its ancestors. */
static bool apply_rule(const struct reading *reading, struct table *table, struct table *ruler)
{
    static const struct table_rule usual = {.kind = RULE_DEFAULT};
    const struct policy *policy = reading->policy;
    const struct table_rule *rule = find_rule(policy, ruler);
    if (!is_in_listed_schema(policy, ruler) ||
        (policy->only_listed && !rule && !accepts(policy, ruler, NULL)))
        return true;
    rule = rule ? rule : &usual;
    if (ruler->kind == 'v' && rule->kind != RULE_SHARED && rule->kind != RULE_DENY) {
        table->ownership = OWNED_AS_VIEW;
        return true;
    }
    switch (rule->kind) {
    case RULE_DEFAULT:
        if (ruler->kind == 'r' || ruler->kind == 'p')
            own_by_column(reading, table, ruler, policy->tenant_column);
        break;
    case RULE_TENANT_COLUMN:
        return own_by_column(reading, table, ruler, rule->column) ||
               lacks(reading, rule->line, ruler->sql, "column", rule->column);
    case RULE_THROUGH:
        return own_through(reading, table, ruler, rule);
    case RULE_REFERENCED_BY:
        return own_by_referrers(reading, table, ruler, rule);
    case RULE_SHARED:
        table->ownership = OWNED_BY_ALL;
        break;
    case RULE_DENY:
        break;
    }
    return true;
}

static bool conceal(const struct reading *reading, struct table *table,
                    const struct table_rule *rule)
{
    for (size_t i = 0; i < rule->hidden.count + rule->masked.count; i++) {
        bool hides = i >= rule->masked.count;
        struct policy_name name =
            hides ? rule->hidden.items[i - rule->masked.count] : rule->masked.items[i];
        struct table_column *column = find_column(table->columns, name.name);
        if (!column)
            return lacks(reading, name.line, table->sql, "column", name.name);
        column->is_hidden |= hides;
        column->mask =
            column->is_hidden
                ? NULL
                : arena_printf(reading->arena, "CAST(%s AS %s)",
                               policy_sql(reading->arena, table, rule->masks.items[i].name, "t",
                                          reading->options->claims),
                               column->type);
        table->conceals = true;
    }
    return true;
}

/* The keys that go with any rule. A table has those of all its ancestors. */
static bool restrict_by(const struct reading *reading, struct table *table,
                        const struct table_rule *rule)
{
    if (!rule || table->ownership == OWNED_BY_NO_ONE || table->ownership == OWNED_AS_VIEW)
        return true;
    table->forbidden_writes |= rule->forbidden_writes;
    table->shared_when = table->shared_when ? table->shared_when : rule->shared_when.name;
    table->visible_when = table->visible_when ? table->visible_when : rule->visible_when.name;
    return conceal(reading, table, rule);
}

/* The eldest ancestor that is in reach decides, since the table's rows are read through it. */
static bool classify(const struct reading *reading, struct table *table, struct table *ruler)
{
    return (!ruler->inherits || classify(reading, table, ruler->inherits)) &&
           (table->ownership != OWNED_BY_NO_ONE || apply_rule(reading, table, ruler)) &&
           restrict_by(reading, table, find_rule(reading->policy, ruler));
}

static bool is_made_from_concealed(const struct table *table, const struct table_column *column)
{
    for (size_t i = 0; column->is_generated && i < table->columns.count; i++)
        if (column_is_concealed(table->columns.items[i]) &&
            columns_contain(column->sources, table->columns.items[i]))
            return true;
    return false;
}

static void settle(const struct reading *reading, struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct table_column *column = (struct table_column *)table->columns.items[i];
        column->decides = policy_sql_names(table->shared_when, column) ||
                          policy_sql_names(table->visible_when, column);
        if (column_is_concealed(column) || !is_made_from_concealed(table, column))
            continue;
        /* One that is accepted shows its stored value, which a copy could not work out. */
        column->is_hidden = !accepts(reading->policy, table, column->name);
        column->mask = column->is_hidden ? NULL : column->sql;
    }
    for (size_t i = 0; i < table->references.count; i++) {
        struct reference *reference = table->references.items[i];
        reference->is_accepted =
            reference->name && accepts(reading->policy, table, reference->name);
    }
}

bool schema_apply_policy(struct arena *arena, struct schema *schema,
                         const struct prove_options *options, struct error *error)
{
    struct reading reading = {arena, schema, options, options->policy, error};
    for (size_t i = 0; i < schema->tables.count; i++)
        if (!classify(&reading, schema->tables.items[i], schema->tables.items[i]))
            return false;
    for (size_t i = 0; i < schema->tables.count; i++)
        settle(&reading, schema->tables.items[i]);
    return conditions_write(arena, schema, options, error);
}
