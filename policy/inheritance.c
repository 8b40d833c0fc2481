#include "policy/inheritance.h"

#include <string.h>

#include "policy/own_through_key.h"
#include "policy/ownership.h"

bool inheritance_adds_tenants(const struct policy *policy, const struct relation *ancestor,
                              const struct relation *descendant)
{
    const char *column = policy->tenant_column;
    bool is_shared = ancestor->access == ACCESS_SHARED ||
                     (relation_is_owned(ancestor) && ancestor->ownership->kind == OWNED_BY_ALL);
    return is_shared && column && relation_column(descendant, column) &&
           !relation_column(ancestor, column);
}

static bool take_condition(struct policy_name *own, struct policy_name other)
{
    *own = own->name ? *own : other;
    return !other.name || strcmp(own->name, other.name) == 0;
}

/* From the rules themselves: a parent whose rule does not fit has no ownership to pass on. */
struct limits_on_rows inheritance_limits(const struct classifier *classifier,
                                         const struct relation *relation)
{
    const struct table_rule *rule = classifier_rule(classifier, relation);
    struct limits_on_rows own = {0};
    if (rule)
        own = (struct limits_on_rows){rule->shared_when, rule->visible_when,
                                      .forbidden_writes = rule->forbidden_writes};
    for (size_t i = 0; i < relation->parents.count; i++) {
        struct limits_on_rows above = inheritance_limits(classifier, relation->parents.items[i]);
        own.forbidden_writes |= above.forbidden_writes;
        own.disagree |= above.disagree || !take_condition(&own.shared_when, above.shared_when) ||
                        !take_condition(&own.visible_when, above.visible_when);
    }
    return own;
}

/* A child has its parents' conditions or none at all, but it may have one that they lack. */
static bool same_owners(const struct relation *parent, const struct relation *child)
{
    if (!relation_is_owned(parent))
        return child->access == ACCESS_SHARED;
    const struct ownership *above = parent->ownership;
    const struct ownership *own = child->ownership;
    bool same = own && own->kind == above->kind && own->column_count == above->column_count &&
                own->links.count == above->links.count &&
                !own->shared_when == !above->shared_when &&
                !own->visible_when == !above->visible_when &&
                child->forbidden_writes == parent->forbidden_writes;
    for (size_t i = 0; same && i < own->column_count; i++)
        same = strcmp(own->columns[i]->name, above->columns[i]->name) == 0;
    for (size_t i = 0; same && i < own->links.count; i++)
        same = foreign_keys_match(own->links.items[i], above->links.items[i]);
    return same;
}

/* Reading a parent reads its descendants, so none of them may be stricter than it is. */
static const struct relation *stricter_descendant(const struct policy *policy,
                                                  const struct relation *top,
                                                  const struct relation *relation)
{
    for (size_t i = 0; i < relation->children.count; i++) {
        const struct relation *child = relation->children.items[i];
        if (child->denied_by_rule || inheritance_adds_tenants(policy, top, child) ||
            !same_owners(top, child))
            return child;
        const struct relation *below = stricter_descendant(policy, top, child);
        if (below)
            return below;
    }
    return NULL;
}

void inheritance_check_family(struct classifier *classifier, struct relation *relation)
{
    if (!relation_is_owned(relation) && relation->access != ACCESS_SHARED)
        return;
    const struct relation *child = stricter_descendant(classifier->policy, relation, relation);
    if (!child)
        return;
    const struct foreign_key *key = ownership_parent_key(relation);
    bool lacks_key = key && !key->is_implied && !through_key_binds(child, key);
    relation_reject(relation, arena_printf(&classifier->catalog->arena,
                                           "reading it also reads %s.%s, which %s", child->schema,
                                           child->name,
                                           lacks_key ? "lacks its foreign key, or has it NOT VALID"
                                                     : "has a different rule"));
    const struct table_rule *rule = classifier_rule(classifier, child);
    classifier_report(classifier, rule ? rule->line : 0,
                      "tables: %s.%s: %s; give both the same %s, or deny the parent",
                      relation->schema, relation->name, relation->why_not,
                      lacks_key ? "key" : "rule");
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

void inheritance_hide_partition(struct classifier *classifier, struct relation *relation)
{
    if (!relation_is_owned(relation) || classifier_rule(classifier, relation))
        return;
    for (size_t i = 0;
         relation->ownership->kind != OWNED_BY_ALL && i < relation->ownership->owner_column_count;
         i++) {
        if (is_split_by(relation, relation->ownership->columns[i]->name))
            relation_reject(
                relation,
                "it holds certain tenants' part of its parent, and has no rule of its own");
    }
}
