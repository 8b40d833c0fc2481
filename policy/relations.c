#include "policy/relations.h"

#include <assert.h>
#include <string.h>

#include "policy/concealed.h"
#include "policy/inheritance.h"
#include "policy/own_by_all.h"
#include "policy/own_by_column.h"
#include "policy/own_by_referrers.h"
#include "policy/own_through_key.h"
#include "policy/own_with_conditions.h"
#include "policy/partitions.h"
#include "policy/predicate.h"

static void classify(struct classifier *classifier, struct relation *relation);

static void own_unless(struct relation *relation, const char *why_not)
{
    assert(why_not || relation->ownership);
    relation->ownership = why_not ? NULL : relation->ownership;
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

/* In a cycle the other's turn has started but has no result, so this rejects it too. */
static const char *why_no_source(struct classifier *classifier, struct relation *source)
{
    classify(classifier, source);
    if (source->access != ACCESS_NONE)
        return NULL;
    return source->why_not ? source->why_not : "its own rule leads back here";
}

static const char *find_referenced(struct catalog *catalog, struct relation *relation,
                                   const struct table_rule *rule, const struct foreign_key **found)
{
    struct column_of from = {relation, relation_column(relation, rule->column)};
    struct column_of to;
    struct foreign_key *key = NULL;
    if (!from.column)
        return arena_printf(&catalog->arena, "it has no column \"%s\"; names are case-sensitive",
                            rule->column);
    const char *why_not = column_find(catalog, relation, rule->references.name, &to);
    why_not = why_not ? why_not : key_imply(catalog, from, to, &key);
    *found = key;
    /* A constraint that has been added since then leaves no orphans. */
    if (key && (relation->children.count || !through_key_binds(relation, key)))
        key_guard_orphans(catalog, key);
    return why_not;
}

static const char *own_through(struct classifier *classifier, struct relation *relation,
                               const struct table_rule *rule)
{
    struct catalog *catalog = classifier->catalog;
    const struct foreign_key *key = NULL;
    const char *why_not = rule->references.name
                              ? find_referenced(catalog, relation, rule, &key)
                              : through_find_key(catalog, relation, rule->column, &key);
    if (why_not)
        return why_not;
    why_not = why_no_source(classifier, key->parent);
    if (!relation_is_owned(key->parent))
        return arena_printf(&catalog->arena,
                            "\"%s\" points to %s.%s, whose rows belong to no tenant; give that "
                            "table a tenant column or a through rule that leads to one (%s)",
                            rule->column, key->parent->schema, key->parent->name,
                            why_not ? why_not : "it is shared");
    own_through_key(catalog, relation, key);
    return NULL;
}

static const char *own_referenced(struct classifier *classifier, struct relation *relation,
                                  const struct policy_names *referrers)
{
    struct catalog *catalog = classifier->catalog;
    for (size_t i = 0; i < referrers->count; i++) {
        const char *name = referrers->items[i].name;
        struct column_of referrer;
        const char *why_not = column_find(catalog, relation, name, &referrer);
        if (why_not)
            return why_not;
        if ((why_not = why_no_source(classifier, referrer.table)))
            return arena_printf(&catalog->arena, "the table of \"%s\" is out of reach: %s", name,
                                why_not);
        if ((why_not = own_by_referrer(catalog, relation, referrer)))
            return why_not;
    }
    return NULL;
}

static void inherit_rule(struct classifier *classifier, struct relation *child,
                         const struct relation *parent)
{
    const struct ownership *ownership = parent->ownership;
    if (inheritance_adds_tenants(classifier->policy, parent, child))
        own_by_default(classifier, child);
    else if (relation_is_owned(parent))
        own_unless(child, ownership->methods->inherit(classifier->catalog, ownership, child));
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
        own_unless(relation, own_through(classifier, relation, rule));
    else if (rule->kind == RULE_REFERENCED_BY)
        own_unless(relation, own_referenced(classifier, relation, &rule->referenced_by));
    else if (rule->kind == RULE_TENANT_COLUMN)
        own_unless(relation, own_by_column(classifier->catalog, relation, rule->column));
}

/* A shared_when meets every tenant's rows. */
static const char *add_conditions(struct classifier *classifier, struct relation *relation,
                                  const struct limits_on_rows *limits)
{
    struct catalog *catalog = classifier->catalog;
    const struct policy_expression *shared = NULL;
    const struct policy_expression *visible = NULL;
    const char *why_not = relation->ownership ? NULL : own_by_all(catalog, relation);
    if (why_not)
        return why_not;
    if ((limits->shared_when.name && !(shared = expression_read(classifier, relation, "shared_when",
                                                                limits->shared_when, NULL))) ||
        (limits->visible_when.name &&
         !(visible =
               expression_read(classifier, relation, "visible_when", limits->visible_when, NULL))))
        return "its condition does not fit";
    if (shared && !shared->is_plain)
        return "`shared_when` is tested on every tenant's rows, so it may only compare columns, "
               "constants and claims; keep anything else in a column of its own";
    return own_with_conditions(catalog, relation, shared, visible);
}

static void apply_limits(struct classifier *classifier, struct relation *relation)
{
    struct limits_on_rows limits = inheritance_limits(classifier, relation);
    bool has_conditions = limits.shared_when.name || limits.visible_when.name;
    if (relation->kind == 'v' && (has_conditions || limits.forbidden_writes))
        relation_reject(relation, "a view takes its conditions and `write` from its tables");
    else if (limits.disagree)
        own_unless(relation, "its `shared_when` or `visible_when` is not that of its parents");
    else if (has_conditions)
        own_unless(relation, add_conditions(classifier, relation, &limits));
    bool is_read_only = relation->ownership && relation->ownership->is_read_only;
    relation->forbidden_writes = is_read_only ? EVERY_WRITE_EVENT : limits.forbidden_writes;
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
    if (relation->access != ACCESS_NONE)
        apply_limits(classifier, relation);

    if (rule && rule->kind != RULE_DENY && relation->access == ACCESS_NONE)
        classifier_report(classifier, rule->line, "tables: %s: %s", rule->table, relation->why_not);
    if (classifier->policy->only_listed && !relation->is_listed && !ruling_parent &&
        relation->access != ACCESS_NONE && relation->access != ACCESS_SYSTEM)
        relation_reject(relation, "`only_listed` is set, and it has no entry under `tables`");
}

static void note_stored_into(const struct catalog *catalog, struct relation *relation)
{
    relation->is_stored_into = true;
    for (size_t i = 0; i < relation->sequences.count; i++) {
        struct relation *sequence = relation->sequences.items[i];
        if (catalog_allows_schema(catalog, sequence->schema) && !sequence->conceals_sequence)
            sequence->access = ACCESS_SEQUENCE;
    }
}

/* A wrapper sends a sort to the other server, even if it has to test the filter itself. */
static bool filter_may_stay_local(const struct relation *relation)
{
    const struct ownership *ownership = relation->ownership;
    return relation_has_foreign_rows(relation) &&
           !(ownership->is_cheap && ownership->tenant_column->type < FIRST_USER_OID);
}

static void settle_reach(struct classifier *classifier, struct relation *relation)
{
    if (relation->access == ACCESS_SYSTEM || relation->access == ACCESS_SEQUENCE)
        return;
    if (!catalog_allows_schema(classifier->catalog, relation->schema))
        relation_reject(relation, "its schema is not in `schemas`");
    if (relation_is_owned(relation) && filter_may_stay_local(relation))
        relation_reject(relation, "it has rows on another server, which could sort them before "
                                  "they are filtered; that needs a tenant column of a built-in "
                                  "type, and no condition");
    if (relation_is_owned(relation) &&
        (~relation->forbidden_writes & (EVENT_INSERT | EVENT_UPDATE)))
        note_stored_into(classifier->catalog, relation);
}

/* A default that feeds a concealed column would give its values away. */
static bool leads_to_stored_table(const struct catalog *catalog, const struct part *definition)
{
    bool leads = false;
    for (size_t i = 0; i < definition->mention_count; i++) {
        const struct relation *source = part_relation(catalog, definition, i);
        if (source && (source->access == ACCESS_NONE || source->conceals_columns))
            return false;
        leads |= source && source->is_stored_into;
    }
    return leads;
}

static bool reads_unordered_key(const struct catalog *catalog, const struct part *definition)
{
    bool has_whole_row = part_mentions_whole_row(definition);
    for (size_t i = 0; i < definition->mention_count; i++) {
        const struct relation *source = part_relation(catalog, definition, i);
        const struct column *column = part_column(catalog, definition, i);
        if (source && source->has_unordered_index &&
            (has_whole_row || source->kind == 'v' || (column && column->in_unordered_index)))
            return true;
    }
    return false;
}

void relations_settle_views(struct catalog *catalog)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < catalog->parts.count; i++) {
            const struct part *part = &catalog->parts.items[i];
            struct relation *view = part_view(catalog, part);
            if (view && view->kind == 'v' && !view->has_unordered_index &&
                reads_unordered_key(catalog, part))
                changed = view->has_unordered_index = true;
            if (!view || view->access != ACCESS_VIEW || view->is_stored_into ||
                !leads_to_stored_table(catalog, part))
                continue;
            note_stored_into(catalog, view);
            changed = true;
        }
    }
}

void relations_classify(struct classifier *classifier)
{
    /* Each pass needs the one before it done for every relation. */
    static void (*const passes[])(struct classifier *, struct relation *) = {
        classify, inheritance_check_family, settle_reach, inheritance_hide_partition};
    partitions_mark_keys(classifier->catalog);
    for (size_t pass = 0; pass < COUNT_OF(passes); pass++) {
        for (size_t i = 0; i < classifier->catalog->relations.count; i++)
            passes[pass](classifier, classifier->catalog->relations.items[i]);
    }
}
