/* Decides, for every relation, whether tenants may reach it and whose its rows are. */
#include <assert.h>
#include <string.h>

#include "policy/own_by_column.h"
#include "policy/own_through_key.h"
#include "policy/predicate.h"
#include "policy/rules.h"

struct classifier {
    struct ruleset *ruleset;
    const struct policy *policy;
    struct map rules;   /* relation's oid to its table_rule */
    struct map visited; /* relation's oid to the relation, from when its turn starts */
};

static void classify(struct classifier *classifier, struct relation *relation);

static bool in_allowed_schema(const struct catalog *catalog, const struct relation *relation)
{
    const struct schema *schema = catalog_schema(catalog, relation->schema);
    return schema && schema->allowed;
}

static bool names_schema(const char *table, const struct schema *schema)
{
    size_t length = strlen(schema->name);
    return strncmp(table, schema->name, length) == 0 && table[length] == '.';
}

/* A name without a schema means the table of that name in every allowed schema. */
static struct relation *named_in(const struct catalog *catalog, const struct schema *schema,
                                 const char *table)
{
    bool qualified = names_schema(table, schema);
    struct relation *relation =
        catalog_relation(catalog, schema->name, table + (qualified ? strlen(schema->name) + 1 : 0));
    return relation && (qualified || schema->allowed) && !strchr("cS", relation->kind) ? relation
                                                                                       : NULL;
}

static void report_unknown(struct classifier *classifier, const char *table, int line)
{
    ruleset_add_problem(classifier->ruleset, classifier->policy, line,
                        "tables: %s: no such table or view in the allowed schemas; names are "
                        "case-sensitive",
                        table);
}

static void attach_rule(struct classifier *classifier, const struct table_rule *rule)
{
    const struct catalog *catalog = classifier->ruleset->catalog;
    bool found = false;
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        const struct schema *schema = catalog->schemas.items[i];
        const struct relation *relation = named_in(catalog, schema, rule->table);
        if (!relation)
            continue;
        found = true;
        /* The rule that names the schema is the more exact. */
        if (names_schema(rule->table, schema) ||
            !map_get(&classifier->rules, &relation->id, sizeof relation->id))
            map_put(&classifier->rules, &relation->id, sizeof relation->id, (void *)rule);
    }
    if (!found)
        report_unknown(classifier, rule->table, rule->line);
}

/* A name that matches nothing accepts nothing, so a policy can go ahead of a migration. */
static void attach_acceptance(struct classifier *classifier, const struct acceptance *acceptance)
{
    struct catalog *catalog = classifier->ruleset->catalog;
    bool found = false;
    for (size_t i = 0; i < catalog->schemas.count; i++) {
        struct relation *relation = named_in(catalog, catalog->schemas.items[i], acceptance->table);
        found |= relation != NULL;
        for (size_t n = 0; relation && n < acceptance->names.count; n++)
            LIST_ADD(&catalog->arena, relation->accepted,
                     arena_strdup(&catalog->arena, acceptance->names.items[n].name));
    }
    if (!found)
        report_unknown(classifier, acceptance->table, acceptance->line);
}

PRINTF_LIKE(4, 5)
static void reject(struct classifier *classifier, struct relation *relation,
                   const struct table_rule *rule, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    relation->why_not = arena_vprintf(&classifier->ruleset->catalog->arena, format, arguments);
    va_end(arguments);
    relation->access = ACCESS_NONE;
    if (rule)
        ruleset_add_problem(classifier->ruleset, classifier->policy, rule->line, "tables: %s: %s",
                            rule->table, relation->why_not);
}

static void own_unless(struct classifier *classifier, struct relation *relation,
                       const struct table_rule *rule, const char *why_not)
{
    assert(!why_not != !relation->ownership);
    relation->access = ACCESS_OWNED;
    if (why_not)
        reject(classifier, relation, rule, "%s", why_not);
    relation->tenant_column = ownership_tenant_column(relation);
    relation->through = ownership_parent_key(relation);
}

static void own_by_default(struct classifier *classifier, struct relation *relation)
{
    struct catalog *catalog = classifier->ruleset->catalog;
    const char *name = classifier->policy->tenant_column;
    const struct column *column = name ? relation_column(relation, name) : NULL;
    own_unless(classifier, relation, NULL,
               column ? own_by_column(catalog, relation, name)
                      : "it has neither the tenant column nor a rule");
    if (column && column_confuses_tenants(relation, column) && !relation->denied_by_rule &&
        !relation->parents.count && in_allowed_schema(catalog, relation))
        ruleset_add_problem(classifier->ruleset, classifier->policy, 0, "tables: %s: %s",
                            relation->name, relation->why_not);
}

static const char *own_through(struct classifier *classifier, struct relation *relation,
                               const char *name)
{
    struct catalog *catalog = classifier->ruleset->catalog;
    const struct foreign_key *key = NULL;
    const char *why_not = through_find_key(catalog, relation, name, &key);
    if (why_not)
        return why_not;
    /* In a cycle the parent's turn has started but has no result, so this rejects it too. */
    classify(classifier, key->parent);
    if (!relation_is_owned(key->parent))
        return arena_printf(&catalog->arena,
                            "\"%s\" points to %s.%s, whose rows belong to no tenant; give that "
                            "table a tenant column or a through rule that leads to one",
                            name, key->parent->schema, key->parent->name);
    own_through_key(catalog, relation, key);
    return NULL;
}

/* A shared table's rule says nothing of a descendant that has a tenant column of its own. */
static bool adds_tenants(const struct policy *policy, const struct relation *ancestor,
                         const struct relation *descendant)
{
    const char *column = policy->tenant_column;
    return ancestor->access == ACCESS_SHARED && column && relation_column(descendant, column) &&
           !relation_column(ancestor, column);
}

static void inherit_rule(struct classifier *classifier, struct relation *child,
                         const struct relation *parent)
{
    const struct ownership *ownership = parent->ownership;
    if (relation_is_owned(parent))
        own_unless(classifier, child, NULL,
                   ownership->methods->inherit(classifier->ruleset->catalog, ownership, child));
    else if (adds_tenants(classifier->policy, parent, child))
        own_by_default(classifier, child);
    else
        child->access = parent->access;
}

static void apply_rule(struct classifier *classifier, struct relation *relation,
                       const struct table_rule *rule)
{
    if (rule->kind == RULE_SHARED)
        relation->access = ACCESS_SHARED;
    else if (relation->kind == 'v')
        reject(classifier, relation, rule,
               "a view is filtered through its tables, and takes only `shared` or `deny`");
    else if (rule->kind == RULE_THROUGH)
        own_unless(classifier, relation, rule, own_through(classifier, relation, rule->column));
    else
        own_unless(classifier, relation, rule,
                   own_by_column(classifier->ruleset->catalog, relation, rule->column));
}

static void deny(struct classifier *classifier, struct relation *relation, const char *why)
{
    relation->denied_by_rule = true;
    own_by_default(classifier, relation);
    reject(classifier, relation, NULL, "%s", why);
}

static void classify(struct classifier *classifier, struct relation *relation)
{
    if (map_put(&classifier->visited, &relation->id, sizeof relation->id, relation))
        return;
    const struct table_rule *rule = map_get(&classifier->rules, &relation->id, sizeof relation->id);
    const struct relation *ruling_parent = NULL;
    bool parent_denied = false;
    for (size_t i = 0; i < relation->parents.count; i++) {
        struct relation *parent = relation->parents.items[i];
        classify(classifier, parent);
        parent_denied |= parent->denied_by_rule;
        if (parent->access != ACCESS_NONE && (!ruling_parent || relation_is_owned(parent)))
            ruling_parent = parent;
    }

    if (schema_is_system(relation->schema) && relation->id < FIRST_USER_OID)
        relation->access = ACCESS_SYSTEM;
    else if (strchr("cS", relation->kind))
        reject(classifier, relation, NULL, "it is not a table or a view");
    else if (rule && rule->kind == RULE_DENY)
        deny(classifier, relation, "a rule denies it");
    else if (rule)
        apply_rule(classifier, relation, rule);
    else if (parent_denied)
        deny(classifier, relation, "a rule denies its parent");
    else if (ruling_parent)
        inherit_rule(classifier, relation, ruling_parent);
    else if (relation->needs_owner_for && !relation_accepts(relation, relation->needs_owner_for))
        reject(
            classifier, relation, NULL,
            "the row security of \"%s\" shows the view's owner other rows than the upstream role",
            relation->needs_owner_for);
    else if (relation->kind == 'v' && relation->view_sql)
        relation->access = ACCESS_VIEW;
    else if (strchr("rp", relation->kind))
        own_by_default(classifier, relation);
    else
        reject(classifier, relation, NULL, "a materialized view or foreign table needs a rule");
}

static bool same_owners(const struct relation *parent, const struct relation *child)
{
    if (!relation_is_owned(parent))
        return child->access == ACCESS_SHARED;
    const struct ownership *above = parent->ownership;
    const struct ownership *own = child->ownership;
    bool same = own && own->kind == above->kind && own->column_count == above->column_count;
    for (size_t i = 0; same && i < own->column_count; i++)
        same = strcmp(own->columns[i]->name, above->columns[i]->name) == 0;
    return same && (!own->parent_key || foreign_keys_match(own->parent_key, above->parent_key));
}

/* Reading a parent reads its descendants, so none of them may be stricter than it is. */
static const struct relation *stricter_descendant(const struct policy *policy,
                                                  const struct relation *top,
                                                  const struct relation *relation)
{
    for (size_t i = 0; i < relation->children.count; i++) {
        const struct relation *child = relation->children.items[i];
        if (child->denied_by_rule || adds_tenants(policy, top, child) || !same_owners(top, child))
            return child;
        const struct relation *below = stricter_descendant(policy, top, child);
        if (below)
            return below;
    }
    return NULL;
}

static void check_family(struct classifier *classifier, struct relation *relation)
{
    if (!relation_is_owned(relation) && relation->access != ACCESS_SHARED)
        return;
    const struct relation *child = stricter_descendant(classifier->policy, relation, relation);
    if (!child)
        return;
    const struct foreign_key *key = ownership_parent_key(relation);
    bool lacks_key = key && !through_key_binds(child, key);
    reject(classifier, relation, NULL, "reading it also reads %s.%s, which %s", child->schema,
           child->name,
           lacks_key ? "lacks its foreign key, or has it NOT VALID" : "has a different rule");
    const struct table_rule *rule = map_get(&classifier->rules, &child->id, sizeof child->id);
    ruleset_add_problem(classifier->ruleset, classifier->policy, rule ? rule->line : 0,
                        "tables: %s.%s: %s; give both the same %s, or deny the parent",
                        relation->schema, relation->name, relation->why_not,
                        lacks_key ? "key" : "rule");
}

static void settle_reach(struct classifier *classifier, struct relation *relation)
{
    if (relation->access == ACCESS_SYSTEM || relation->access == ACCESS_SEQUENCE)
        return;
    if (!in_allowed_schema(classifier->ruleset->catalog, relation))
        reject(classifier, relation, NULL, "its schema is not in `schemas`");
    for (size_t i = 0; relation_is_owned(relation) && i < relation->sequences.count; i++) {
        struct relation *sequence = relation->sequences.items[i];
        if (in_allowed_schema(classifier->ruleset->catalog, sequence))
            sequence->access = ACCESS_SEQUENCE;
    }
}

/* Whether bounds or a CHECK on this column, here or further up, say whose rows a child holds. */
static bool is_split_by(const struct relation *relation, const char *name)
{
    for (size_t i = 0; i < relation->parents.count; i++) {
        const struct relation *parent = relation->parents.items[i];
        const struct column *column = relation_column(parent, name);
        if (column && (column->bounds_partitions || relation_column(relation, name)->in_own_check ||
                       is_split_by(parent, name)))
            return true;
    }
    return false;
}

/* `events_acme` names a tenant. Its rows keep their owners, and are read through the parent. */
static void hide_tenants_partition(struct classifier *classifier, struct relation *relation)
{
    if (!relation_is_owned(relation) ||
        map_get(&classifier->rules, &relation->id, sizeof relation->id))
        return;
    for (size_t i = 0; i < relation->ownership->column_count; i++) {
        if (is_split_by(relation, relation->ownership->columns[i]->name))
            reject(classifier, relation, NULL,
                   "it holds certain tenants' part of its parent, and has no rule of its own");
    }
}

void rules_classify_relations(struct ruleset *ruleset, const struct policy *policy)
{
    struct classifier classifier = {.ruleset = ruleset, .policy = policy};
    struct catalog *catalog = ruleset->catalog;
    for (size_t i = 0; i < policy->table_count; i++)
        attach_rule(&classifier, &policy->tables[i]);
    for (size_t i = 0; i < policy->acceptance_count; i++)
        attach_acceptance(&classifier, &policy->acceptances[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        classify(&classifier, catalog->relations.items[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        check_family(&classifier, catalog->relations.items[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        settle_reach(&classifier, catalog->relations.items[i]);
    for (size_t i = 0; i < catalog->relations.count; i++)
        hide_tenants_partition(&classifier, catalog->relations.items[i]);
    map_free(&classifier.rules, NULL);
    map_free(&classifier.visited, NULL);
}
