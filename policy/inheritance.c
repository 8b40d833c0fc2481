#include "policy/inheritance.h"

#include <string.h>

#include "policy/own_through_key.h"
#include "policy/ownership.h"

bool inheritance_adds_tenants(const struct policy *policy, const struct relation *ancestor,
                              const struct relation *descendant)
{
    const char *column = policy->tenant_column;
    return ancestor->access == ACCESS_SHARED && column && relation_column(descendant, column) &&
           !relation_column(ancestor, column);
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
    bool lacks_key = key && !through_key_binds(child, key);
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
    for (size_t i = 0; i < relation->ownership->column_count; i++) {
        if (is_split_by(relation, relation->ownership->columns[i]->name))
            relation_reject(
                relation,
                "it holds certain tenants' part of its parent, and has no rule of its own");
    }
}
