#include "loader/rules.h"

#include "common/cursor.h"

static void add_optional(struct buf *out, const char *text)
{
    buf_add_byte(out, (char)(text != NULL));
    if (text)
        buf_add(out, text, strlen(text) + 1);
}

static const char *read_optional(struct cursor *cursor)
{
    return cursor_u8(cursor) ? cursor_text(cursor) : NULL;
}

static void add_name(struct buf *out, struct policy_name name)
{
    add_optional(out, name.name);
    buf_add_u32(out, (uint32_t)name.line);
}

static struct policy_name read_name(struct cursor *cursor)
{
    const char *name = read_optional(cursor);
    return (struct policy_name){name, (int)cursor_u32(cursor)};
}

static void add_names(struct buf *out, const struct policy_names *names)
{
    buf_add_u32(out, (uint32_t)names->count);
    for (size_t i = 0; i < names->count; i++)
        add_name(out, names->items[i]);
}

static struct policy_names read_names(struct arena *arena, struct cursor *cursor)
{
    struct policy_names names = {0};
    for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--)
        LIST_ADD(arena, names, read_name(cursor));
    return names;
}

static void add_rule(struct buf *out, const struct table_rule *rule)
{
    add_optional(out, rule->table);
    buf_add_byte(out, (char)rule->kind);
    add_optional(out, rule->column);
    buf_add_u32(out, (uint32_t)rule->line);
    add_name(out, rule->references);
    add_names(out, &rule->referenced_by);
    add_name(out, rule->shared_when);
    add_name(out, rule->visible_when);
    add_names(out, &rule->hidden);
    add_names(out, &rule->masked);
    add_names(out, &rule->masks);
    buf_add_byte(out, (char)rule->forbidden_writes);
}

static struct table_rule read_rule(struct arena *arena, struct cursor *cursor)
{
    struct table_rule rule = {.table = read_optional(cursor)};
    rule.kind = (enum table_rule_kind)cursor_u8(cursor);
    rule.column = read_optional(cursor);
    rule.line = (int)cursor_u32(cursor);
    rule.references = read_name(cursor);
    rule.referenced_by = read_names(arena, cursor);
    rule.shared_when = read_name(cursor);
    rule.visible_when = read_name(cursor);
    rule.hidden = read_names(arena, cursor);
    rule.masked = read_names(arena, cursor);
    rule.masks = read_names(arena, cursor);
    rule.forbidden_writes = cursor_u8(cursor);
    return rule;
}

void rules_encode_policy(struct buf *out, const struct policy *policy)
{
    add_optional(out, policy->file);
    add_optional(out, policy->tenant_column);
    add_names(out, &policy->schemas);
    add_names(out, &policy->functions);
    add_names(out, &policy->extensions);
    buf_add_byte(out, (char)policy->only_listed);
    buf_add_byte(out, (char)policy->explain_costs);
    buf_add_byte(out, (char)policy->explain_analyze);
    buf_add_u32(out, (uint32_t)policy->table_count);
    for (size_t i = 0; i < policy->table_count; i++)
        add_rule(out, &policy->tables[i]);
    buf_add_u32(out, (uint32_t)policy->acceptance_count);
    for (size_t i = 0; i < policy->acceptance_count; i++) {
        add_optional(out, policy->acceptances[i].table);
        add_names(out, &policy->acceptances[i].names);
        buf_add_u32(out, (uint32_t)policy->acceptances[i].line);
    }
}

static struct policy read_policy(struct arena *arena, struct cursor *cursor)
{
    struct policy policy = {.file = read_optional(cursor)};
    policy.tenant_column = read_optional(cursor);
    policy.schemas = read_names(arena, cursor);
    policy.functions = read_names(arena, cursor);
    policy.extensions = read_names(arena, cursor);
    policy.only_listed = cursor_u8(cursor);
    policy.explain_costs = cursor_u8(cursor);
    policy.explain_analyze = cursor_u8(cursor);

    LIST_OF(struct table_rule) rules = {0};
    for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--)
        LIST_ADD(arena, rules, read_rule(arena, cursor));
    policy.tables = rules.items;
    policy.table_count = rules.count;

    LIST_OF(struct acceptance) acceptances = {0};
    for (uint32_t left = cursor_u32(cursor); left > 0 && !cursor->failed; left--) {
        struct acceptance acceptance = {.table = read_optional(cursor)};
        acceptance.names = read_names(arena, cursor);
        acceptance.line = (int)cursor_u32(cursor);
        LIST_ADD(arena, acceptances, acceptance);
    }
    policy.acceptances = acceptances.items;
    policy.acceptance_count = acceptances.count;
    return policy;
}

struct ruleset *rules_decode(const struct buf *rules, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    struct cursor cursor = cursor_over(rules->data, rules->length);
    struct policy policy = read_policy(&arena, &cursor);
    if (!cursor.failed)
        return ruleset_new(&policy, cursor.next, cursor.left, error);
    error_set(error, "the encoded policy is cut short");
    return NULL;
}

bool rules_fit(const struct ruleset *ruleset, struct error *error)
{
    for (size_t i = 0; i < ruleset->problems.count; i++) {
        if (i == 0)
            error_set(error, "%s", ruleset->problems.items[i]);
        else
            error_set(error, "%s\n%s", error->message, ruleset->problems.items[i]);
    }
    return ruleset->problems.count == 0;
}
