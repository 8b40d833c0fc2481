#include "policy/relations.h"

#include <assert.h>
#include <string.h>

#include "policy/inheritance.h"
#include "policy/own_by_column.h"
#include "policy/own_through_key.h"
#include "policy/predicate.h"

static void classify(struct classifier *classifier, struct relation *relation);

static void own_unless(struct relation *relation, const char *why_not)
{
    assert(!why_not != !relation->ownership);
    relation->access = why_not ? ACCESS_NONE : ACCESS_OWNED;
    relation->why_not = why_not;
}

static void own_by_default(struct classifier *classifier, struct relation *relation)
{
    struct catalog *catalog = classifier->catalog;
    const char *name = classifier->policy->tenant_column;
    const struct column *column = name ? relation_column(relation, name) : NULL;
    own_unless(relation, column ? own_by_column(catalog, relation, name)
                                : "it has neither the tenant column nor a rule");
    if (column && column_confuses_tenants(relation, column) && !relation->denied_by_rule &&
        !relation->parents.count && catalog_allows_schema(catalog, relation->schema))
        classifier_report(classifier, 0, "tables: %s: %s", relation->name, relation->why_not);
}

static const char *own_through(struct classifier *classifier, struct relation *relation,
                               const char *name)
{
    struct catalog *catalog = classifier->catalog;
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

static void inherit_rule(struct classifier *classifier, struct relation *child,
                         const struct relation *parent)
{
    const struct ownership *ownership = parent->ownership;
    if (relation_is_owned(parent))
        own_unless(child, ownership->methods->inherit(classifier->catalog, ownership, child));
    else if (inheritance_adds_tenants(classifier->policy, parent, child))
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
        relation_reject(relation,
                        "a view is filtered through its tables, and takes only `shared` or `deny`");
    else if (rule->kind == RULE_THROUGH)
        own_unless(relation, own_through(classifier, relation, rule->column));
    else if (rule->kind == RULE_TENANT_COLUMN)
        own_unless(relation, own_by_column(classifier->catalog, relation, rule->column));
}

static void deny(struct classifier *classifier, struct relation *relation, const char *why)
{
    relation->denied_by_rule = true;
    own_by_default(classifier, relation);
    relation_reject(relation, why);
}

static void classify(struct classifier *classifier, struct relation *relation)
{
    if (map_put(&classifier->visited, &relation->id, sizeof relation->id, relation))
        return;
    const struct table_rule *rule = classifier_rule(classifier, relation);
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
        relation_reject(relation, "it is not a table or a view");
    else if (rule && rule->kind == RULE_DENY)
        deny(classifier, relation, "a rule denies it");
    else if (rule && rule->kind != RULE_DEFAULT)
        apply_rule(classifier, relation, rule);
    else if (parent_denied)
        deny(classifier, relation, "a rule denies its parent");
    else if (ruling_parent)
        inherit_rule(classifier, relation, ruling_parent);
    else if (relation->needs_owner_for && !relation_accepts(relation, relation->needs_owner_for))
        relation_reject(relation, arena_printf(&classifier->catalog->arena,
                                               "the row security of \"%s\" shows the view's owner "
                                               "other rows than the upstream role",
                                               relation->needs_owner_for));
    else if (relation->kind == 'v' && (relation->view_sql || relation->is_unread))
        relation->access = ACCESS_VIEW;
    else if (strchr("rp", relation->kind))
        own_by_default(classifier, relation);
    else
        relation_reject(relation, "a materialized view or foreign table needs a rule");

    if (rule && rule->kind != RULE_DENY && relation->access == ACCESS_NONE)
        classifier_report(classifier, rule->line, "tables: %s: %s", rule->table, relation->why_not);
    if (classifier->policy->only_listed && !relation->is_listed && !ruling_parent &&
        relation->access != ACCESS_NONE && relation->access != ACCESS_SYSTEM)
        relation_reject(relation, "`only_listed` is set, and it has no entry under `tables`");
    if (rule && rule->kind != RULE_DENY &&
        (rule->kind == RULE_REFERENCED_BY || rule->references.name || rule->shared_when.name ||
         rule->visible_when.name || rule->forbidden_writes)) {
        relation_reject(relation, "its rule has a key that is not supported");
        classifier_report(classifier, rule->line, "tables: %s: %s", rule->table, relation->why_not);
    }
}

static void settle_reach(struct classifier *classifier, struct relation *relation)
{
    if (relation->access == ACCESS_SYSTEM || relation->access == ACCESS_SEQUENCE)
        return;
    if (!catalog_allows_schema(classifier->catalog, relation->schema))
        relation_reject(relation, "its schema is not in `schemas`");
    for (size_t i = 0; relation_is_owned(relation) && i < relation->sequences.count; i++) {
        struct relation *sequence = relation->sequences.items[i];
        if (catalog_allows_schema(classifier->catalog, sequence->schema))
            sequence->access = ACCESS_SEQUENCE;
    }
}

void relations_classify(struct classifier *classifier)
{
    /* Each pass needs the one before it done for every relation. */
    static void (*const passes[])(struct classifier *, struct relation *) = {
        classify, inheritance_check_family, settle_reach, inheritance_hide_partition};
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < classifier->catalog->relations.count; i++)
            passes[pass](classifier, classifier->catalog->relations.items[i]);
    }
}
