#include <string.h>

#include "cli/config/config.h"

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

static struct policy_name read_line(struct config_node *node)
{
    return (struct policy_name){read_name(node), node ? config_line(node) : 0};
}

static void read_owner(struct arena *arena, struct config_node *node, struct table_rule *rule)
{
    static const char *const keys[] = {[RULE_TENANT_COLUMN] = "tenant_column",
                                       [RULE_THROUGH] = "through",
                                       [RULE_REFERENCED_BY] = "referenced_by",
                                       [RULE_SHARED] = "shared",
                                       [RULE_DENY] = "deny"};
    bool has_false_flag = false;
    for (enum table_rule_kind kind = RULE_TENANT_COLUMN; kind < COUNT_OF(keys); kind++) {
        struct config_node *value = config_get(node, keys[kind]);
        if (!value)
            continue;
        if (kind >= RULE_SHARED && !config_flag(value, false)) {
            has_false_flag = true;
            continue;
        }
        if (rule->kind != RULE_DEFAULT)
            config_fail(node, "a table takes only one of %s and %s", keys[rule->kind], keys[kind]);
        rule->kind = kind;
        if (kind == RULE_REFERENCED_BY && !(rule->referenced_by = read_names(arena, value)).count)
            config_fail(value, "name at least one column, such as [members.user_id]");
        else if (kind < RULE_REFERENCED_BY)
            rule->column = read_name(value);
    }
    /* Whoever writes `shared: false` does not mean to put the table in reach. */
    if (has_false_flag && rule->kind == RULE_DEFAULT)
        config_fail(node, "`shared` and `deny` take only true; write {} for the usual rule");
}

static unsigned read_allowed_writes(struct config_node *node)
{
    static const struct {
        const char *word;
        unsigned events;
    } words[] = {{"insert", EVENT_INSERT},
                 {"update", EVENT_UPDATE},
                 {"delete", EVENT_DELETE},
                 {"true", EVERY_WRITE_EVENT},
                 {"false", 0}};
    unsigned events = node ? 0 : EVERY_WRITE_EVENT;
    for (size_t i = 0; i < config_item_count(node); i++) {
        const char *word = config_text(config_item(node, i), "");
        size_t at = 0;
        while (at < COUNT_OF(words) && strcasecmp(words[at].word, word) != 0)
            at++;
        if (at < COUNT_OF(words))
            events |= words[at].events;
        else
            config_fail(node, "write false, or a list of insert, update and delete");
    }
    return events;
}

static void read_masks(struct arena *arena, struct config_node *masks, struct table_rule *rule)
{
    for (size_t i = 0; i < config_entry_count(masks); i++) {
        const char *column;
        struct policy_name mask = read_line(config_entry(masks, i, &column));
        LIST_ADD(arena, rule->masked, (struct policy_name){column, mask.line});
        LIST_ADD(arena, rule->masks, mask);
    }
}

static void read_rule(struct arena *arena, struct config_node *node, struct table_rule *rule)
{
    rule->line = config_line(node);
    read_owner(arena, node, rule);
    rule->references = read_line(config_get(node, "references"));
    rule->shared_when = read_line(config_get(node, "shared_when"));
    rule->visible_when = read_line(config_get(node, "visible_when"));
    rule->hidden = read_names(arena, config_get(node, "hide"));
    read_masks(arena, config_get(node, "mask"), rule);
    rule->forbidden_writes = EVERY_WRITE_EVENT & ~read_allowed_writes(config_get(node, "write"));
    if (rule->references.name && rule->kind != RULE_THROUGH)
        config_fail(node, "`references` says where `through` leads; add {through: COLUMN}");
    if (rule->shared_when.name && rule->kind == RULE_SHARED)
        config_fail(node, "a shared table is shared whole; remove `shared` or `shared_when`");
}

static void read_tables(struct arena *arena, struct config_node *tables, struct policy *policy)
{
    size_t count = config_entry_count(tables);
    policy->tables = arena_alloc(arena, count, sizeof *policy->tables);
    policy->acceptances = arena_alloc(arena, count, sizeof *policy->acceptances);
    for (size_t i = 0; i < count; i++) {
        struct table_rule rule = {0};
        struct config_node *node = config_entry(tables, i, &rule.table);
        if (!config_is_mapping(node)) {
            config_fail(node, "write {} for the usual rule, or one such as {shared: true}");
            continue;
        }
        struct config_node *accept = config_get(node, "accept");
        if (accept)
            policy->acceptances[policy->acceptance_count++] =
                (struct acceptance){rule.table, read_names(arena, accept), config_line(node)};
        read_rule(arena, node, &rule);
        /* Accepting a name does not give a partition a rule of its own. */
        if (!accept || config_entry_count(node) > 1)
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

    policy->only_listed = config_flag(config_get(root, "only_listed"), false);
    read_tables(arena, config_get(root, "tables"), policy);

    policy->functions = read_names(arena, config_get(root, "functions"));
    policy->extensions = read_names(arena, config_get(root, "extensions"));

    struct config_node *explain = config_get(root, "explain");
    policy->explain_costs = config_flag(config_get(explain, "costs"), false);
    policy->explain_analyze = config_flag(config_get(explain, "analyze"), false);
}
