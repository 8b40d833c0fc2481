#include "cli/config/config.h"

#define RULE_FORMS "{tenant_column: COLUMN}, {through: COLUMN}, {shared: true} or {deny: true}"

static const char *read_name(struct config_node *node)
{
    const char *name = config_text(node, NULL);
    if (name && !name[0])
        config_fail(node, "the name is empty; give one, or remove it");
    return name;
}

static struct policy_names read_names(struct arena *arena, struct config_node *list)
{
    struct policy_names names = {0};
    for (size_t i = 0; i < config_item_count(list); i++) {
        struct config_node *item = config_item(list, i);
        const char *name = read_name(item);
        if (name)
            LIST_ADD(arena, names, (struct policy_name){name, config_line(item)});
    }
    return names;
}

/* Returns whether there is one. An entry that only accepts names needs none. */
static bool read_rule(struct config_node *node, bool accepts, struct table_rule *rule)
{
    static const struct {
        const char *key;
        enum table_rule_kind kind;
        bool names_column;
    } forms[] = {
        {"tenant_column", RULE_TENANT_COLUMN, true},
        {"through", RULE_THROUGH, true},
        {"shared", RULE_SHARED, false},
        {"deny", RULE_DENY, false},
    };
    rule->kind = RULE_DENY;
    rule->line = config_line(node);
    size_t given = 0;
    for (size_t i = 0; i < COUNT_OF(forms) && config_is_mapping(node); i++) {
        struct config_node *value = config_get(node, forms[i].key);
        if (!value || (!forms[i].names_column && !config_flag(value, false)))
            continue;
        given++;
        rule->kind = forms[i].kind;
        rule->column = forms[i].names_column ? read_name(value) : NULL;
    }
    if (given > 1 || (!given && !accepts))
        config_fail(node, "a table takes exactly one of " RULE_FORMS);
    return given;
}

static void read_tables(struct arena *arena, struct config_node *tables, struct policy *policy)
{
    size_t count = config_entry_count(tables);
    policy->tables = arena_alloc(arena, count, sizeof *policy->tables);
    policy->acceptances = arena_alloc(arena, count, sizeof *policy->acceptances);
    for (size_t i = 0; i < count; i++) {
        struct table_rule rule = {0};
        struct config_node *node = config_entry(tables, i, &rule.table);
        struct config_node *accept = config_is_mapping(node) ? config_get(node, "accept") : NULL;
        if (accept)
            policy->acceptances[policy->acceptance_count++] =
                (struct acceptance){rule.table, read_names(arena, accept), config_line(node)};
        if (read_rule(node, accept != NULL, &rule))
            policy->tables[policy->table_count++] = rule;
    }
}

void config_read_policy(struct config_node *root, struct config *config)
{
    struct arena *arena = &config->arena;
    struct policy *policy = &config->policy;

    struct config_node *schemas = config_get(root, "schemas");
    policy->schemas = read_names(arena, schemas);
    if (!schemas)
        LIST_ADD(arena, policy->schemas, (struct policy_name){"public", config_line(root)});
    else if (policy->schemas.count == 0)
        config_fail(schemas, "name at least one schema, such as [public]");

    policy->tenant_column = read_name(config_get(root, "tenant_column"));

    read_tables(arena, config_get(root, "tables"), policy);

    policy->functions = read_names(arena, config_get(root, "functions"));
    policy->extensions = read_names(arena, config_get(root, "extensions"));

    struct config_node *explain = config_get(root, "explain");
    policy->explain_costs = config_flag(config_get(explain, "costs"), false);
    policy->explain_analyze = config_flag(config_get(explain, "analyze"), false);
}
