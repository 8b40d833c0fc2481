#include "policy/classifier.h"

#include <string.h>

const char *classifier_origin(const struct classifier *classifier, int line, const char *what)
{
    struct arena *arena = &classifier->catalog->arena;
    const char *file = classifier->policy->file ? classifier->policy->file : "configuration";
    return line ? arena_printf(arena, "%s:%d: %s", file, line, what)
                : arena_printf(arena, "%s: %s", file, what);
}

void classifier_report(struct classifier *classifier, int line, const char *format, ...)
{
    struct arena *arena = &classifier->catalog->arena;
    va_list arguments;
    va_start(arguments, format);
    const char *what = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    LIST_ADD(arena, classifier->problems, classifier_origin(classifier, line, what));
}

bool policy_lists(const struct policy_names *names, const char *name)
{
    for (size_t i = 0; name && i < names->count; i++) {
        if (strcmp(names->items[i].name, name) == 0)
            return true;
    }
    return false;
}

const struct table_rule *classifier_rule(const struct classifier *classifier,
                                         const struct relation *relation)
{
    return map_get(&classifier->rules, &relation->id, sizeof relation->id);
}

static bool names_schema(const char *table, const char *schema)
{
    return strncmp(table, schema, strlen(schema)) == 0 && table[strlen(schema)] == '.';
}

/*
 * A name without a schema means the table of that name in every allowed schema. A denied table
 * and a name under `accept` need not exist, so that one policy serves before and after a migration.
 */
static void attach(struct classifier *classifier, const char *table, int line,
                   const struct table_rule *rule, const struct policy_names *accepted)
{
    struct catalog *catalog = classifier->catalog;
    bool found = false;
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        const struct schema *schema = catalog->schemas.items[i];
        bool qualified = names_schema(table, schema->name);
        struct relation *relation = catalog_relation(
            catalog, schema->name, table + (qualified ? strlen(schema->name) + 1 : 0));
        if (!relation || !(qualified || schema->allowed) || strchr("cS", relation->kind))
            continue;
        found = relation->is_listed = true;
        /* The rule that names the schema is the more exact. */
        if (rule && (qualified || !classifier_rule(classifier, relation)))
            map_put(&classifier->rules, &relation->id, sizeof relation->id, (void *)rule);
        for (size_t n = 0; accepted && n < accepted->count; n++)
            LIST_ADD(&catalog->arena, relation->accepted,
                     arena_strdup(&catalog->arena, accepted->items[n].name));
    }
    if (!found && !(rule && rule->kind == RULE_DENY))
        classifier_report(classifier, line,
                          "tables: %s: no such table or view in the allowed schemas; names are "
                          "case-sensitive",
                          table);
}

void classifier_attach_rules(struct classifier *classifier)
{
    const struct policy *policy = classifier->policy;
    for (size_t i = 0; i < policy->table_count; i++) {
        const struct table_rule *rule = &policy->tables[i];
        attach(classifier, rule->table, rule->line, rule, NULL);
    }
    for (size_t i = 0; i < policy->acceptance_count; i++) {
        const struct acceptance *acceptance = &policy->acceptances[i];
        attach(classifier, acceptance->table, acceptance->line, NULL, &acceptance->names);
    }
}
