/* Decides, for every relation, whether tenants may reach it and whose its rows are. */
#include <string.h>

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

static bool set_tenant_column(const struct catalog *catalog, struct relation *relation,
                              const struct column *column)
{
    oid type = column->type;
    int32_t typmod = column->typmod;
    for (const struct type *domain;
         (domain = catalog_type_by_id(catalog, type)) && domain->kind == 'd'; type = domain->base) {
        if (typmod < 0)
            typmod = domain->base_typmod;
    }
    static const oid types[] = {TYPE_INT2, TYPE_INT4, TYPE_INT8, TYPE_TEXT, TYPE_UUID};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i] == (type == TYPE_VARCHAR ? TYPE_TEXT : type)) {
            relation->tenant_column = column;
            relation->tenant_type = (enum tenant_type)i;
            relation->tenant_max_characters = type == TYPE_VARCHAR && typmod > 4 ? typmod - 4 : 0;
            return true;
        }
    }
    return false;
}

/* Under such a collation `acme` would own the rows of `ACME`, in keys and policies too. */
static void reject_loose_collation(struct classifier *classifier, struct relation *relation,
                                   const struct table_rule *rule, const struct column *column)
{
    reject(classifier, relation, rule,
           "the collation of tenant column \"%s\" takes different tenants as equal; give it a "
           "deterministic one, or put the column under `accept`",
           column->name);
    if (!rule && !relation->denied_by_rule && !relation->parents.count &&
        in_allowed_schema(classifier->ruleset->catalog, relation))
        ruleset_add_problem(classifier->ruleset, classifier->policy, 0, "tables: %s: %s",
                            relation->name, relation->why_not);
}

static void filter_by_column(struct classifier *classifier, struct relation *relation,
                             const struct table_rule *rule, const char *name)
{
    const struct column *column = name ? relation_column(relation, name) : NULL;
    if (!column && rule)
        reject(classifier, relation, rule, "it has no column \"%s\"; names are case-sensitive",
               name);
    else if (!column)
        reject(classifier, relation, NULL, "it has neither the tenant column nor a rule");
    else if (column->loose_collation && !relation_accepts(relation, name))
        reject_loose_collation(classifier, relation, rule, column);
    else if (!set_tenant_column(classifier->ruleset->catalog, relation, column))
        reject(classifier, relation, rule,
               "tenant column \"%s\" is %s, not smallint, integer, bigint, text, varchar or uuid",
               name, column->type_sql);
    else
        relation->access = ACCESS_TENANT;
}

static bool key_has_column(const struct foreign_key *key, const char *name)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (strcmp(key->columns[i]->name, name) == 0)
            return true;
    }
    return false;
}

static bool has_owners(const struct relation *relation)
{
    return relation->access == ACCESS_TENANT || relation->access == ACCESS_THROUGH;
}

/* A column on which the filter's `=` would match more parents than the constraint does, or NULL. */
static const struct column *looser_column(const struct catalog *catalog,
                                          const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *own = key->columns[i];
        const struct column *parent = key->parent_columns[i];
        if ((own->loose_collation && own->collation != parent->collation) ||
            (catalog_base_type(catalog, own->type) == TYPE_BPCHAR &&
             catalog_base_type(catalog, parent->type) == TYPE_VARCHAR))
            return own;
    }
    return NULL;
}

/* Rows from before a NOT VALID key may have no parent, and go to whoever takes their key. */
static bool may_have_orphans(const struct foreign_key *key)
{
    return !key->validated && !relation_accepts(key->child, key->name);
}

static void own_through_key(struct classifier *classifier, struct relation *relation,
                            const struct table_rule *rule)
{
    const struct foreign_key *chosen = NULL;
    size_t matches = 0;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct foreign_key *key = &relation->keys[i];
        bool named = strcmp(key->name, rule->column) == 0;
        if (named || key_has_column(key, rule->column)) {
            chosen = key;
            matches = named ? 1 : matches + 1;
        }
        if (named)
            break;
    }
    const struct column *looser =
        chosen ? looser_column(classifier->ruleset->catalog, chosen) : NULL;
    if (!matches) {
        reject(classifier, relation, rule,
               relation_column(relation, rule->column)
                   ? "column \"%s\" is in no foreign key; add one to the owning table"
                   : "it has no column or foreign key \"%s\"; names are case-sensitive",
               rule->column);
    } else if (matches > 1) {
        reject(classifier, relation, rule,
               "column \"%s\" is in several foreign keys; name the constraint, such as \"%s\"",
               rule->column, chosen->name);
    } else if (looser) {
        reject(classifier, relation, rule,
               "column \"%s\" could match several tenants' rows; give it the type and collation of "
               "the column that it points to",
               looser->name);
    } else if (!chosen->enforced) {
        /* Rows could outlive their parent, and pass to whoever next takes its key. */
        reject(classifier, relation, rule, "foreign key \"%s\" is NOT ENFORCED; enforce it",
               chosen->name);
    } else if (may_have_orphans(chosen)) {
        reject(classifier, relation, rule,
               "foreign key \"%s\" is NOT VALID, so a tenant could adopt rows that have no parent; "
               "run VALIDATE CONSTRAINT, or put the key under `accept`",
               chosen->name);
    } else if (chosen->has_period) {
        reject(classifier, relation, rule,
               "foreign key \"%s\" has a PERIOD, so a row can have several tenants' rows as "
               "parents; give the table a tenant column",
               chosen->name);
    } else {
        /* In a cycle the parent's turn has started but has no result, so this rejects it too. */
        classify(classifier, chosen->parent);
        if (has_owners(chosen->parent)) {
            relation->access = ACCESS_THROUGH;
            relation->through = chosen;
        } else {
            reject(classifier, relation, rule,
                   "\"%s\" points to %s.%s, whose rows belong to no tenant; give that table a "
                   "tenant column or a through rule that leads to one",
                   rule->column, chosen->parent->schema, chosen->parent->name);
        }
    }
}

static const struct foreign_key *inherit_key(struct arena *arena, const struct relation *child,
                                             const struct foreign_key *inherited)
{
    struct foreign_key *key = ARENA_NEW(arena, struct foreign_key);
    *key = *inherited;
    key->columns = arena_alloc(arena, key->column_count, sizeof *key->columns);
    for (size_t i = 0; i < key->column_count; i++) {
        key->columns[i] = relation_column(child, inherited->columns[i]->name);
        if (!key->columns[i])
            return NULL;
    }
    return key;
}

/* A shared table's rule says nothing of a descendant that has a tenant column of its own. */
static bool adds_tenants(const struct policy *policy, const struct relation *ancestor,
                         const struct relation *descendant)
{
    const char *column = policy->tenant_column;
    return ancestor->access == ACCESS_SHARED && column && relation_column(descendant, column) &&
           !relation_column(ancestor, column);
}

static bool is_same_key(const struct foreign_key *left, const struct foreign_key *right)
{
    bool same = left->parent == right->parent && left->column_count == right->column_count;
    for (size_t i = 0; same && i < left->column_count; i++)
        same = strcmp(left->columns[i]->name, right->columns[i]->name) == 0 &&
               left->parent_columns[i] == right->parent_columns[i];
    return same;
}

/* INHERITS passes on no foreign key, and rows without one go to whoever next takes their key. */
static bool enforces_key(const struct relation *child, const struct foreign_key *key)
{
    for (size_t i = 0; i < child->key_count; i++) {
        const struct foreign_key *own = &child->keys[i];
        if (own->enforced && !may_have_orphans(own) && is_same_key(own, key))
            return true;
    }
    return false;
}

static void inherit_rule(struct classifier *classifier, struct relation *child,
                         const struct relation *parent)
{
    if (parent->access == ACCESS_TENANT) {
        filter_by_column(classifier, child, NULL, parent->tenant_column->name);
    } else if (parent->access == ACCESS_THROUGH && parent->kind != 'p' &&
               !enforces_key(child, parent->through)) {
        reject(classifier, child, NULL,
               "it lacks its parent's foreign key \"%s\"; add one like it, and validate it",
               parent->through->name);
    } else if (parent->access == ACCESS_THROUGH) {
        child->through = inherit_key(&classifier->ruleset->catalog->arena, child, parent->through);
        child->access = child->through ? ACCESS_THROUGH : ACCESS_NONE;
    } else if (adds_tenants(classifier->policy, parent, child)) {
        filter_by_column(classifier, child, NULL, classifier->policy->tenant_column);
    } else {
        child->access = parent->access;
    }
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
        own_through_key(classifier, relation, rule);
    else
        filter_by_column(classifier, relation, rule, rule->column);
}

static void deny(struct classifier *classifier, struct relation *relation, const char *why)
{
    relation->denied_by_rule = true;
    if (!relation->tenant_column && !relation->through)
        filter_by_column(classifier, relation, NULL, classifier->policy->tenant_column);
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
        if (parent->access != ACCESS_NONE && (!ruling_parent || has_owners(parent)))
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
        filter_by_column(classifier, relation, NULL, classifier->policy->tenant_column);
    else
        reject(classifier, relation, NULL, "a materialized view or foreign table needs a rule");
}

static bool same_owners(const struct relation *parent, const struct relation *child)
{
    if (parent->access == ACCESS_TENANT)
        return child->tenant_column &&
               strcmp(parent->tenant_column->name, child->tenant_column->name) == 0;
    if (parent->access == ACCESS_THROUGH)
        return child->through && is_same_key(parent->through, child->through);
    return child->access == ACCESS_SHARED;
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
    if (!has_owners(relation) && relation->access != ACCESS_SHARED)
        return;
    const struct relation *child = stricter_descendant(classifier->policy, relation, relation);
    if (!child)
        return;
    bool lacks_key = relation->through && !enforces_key(child, relation->through);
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
    for (size_t i = 0; has_owners(relation) && i < relation->sequences.count; i++) {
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
    if (!has_owners(relation) || map_get(&classifier->rules, &relation->id, sizeof relation->id))
        return;
    const struct foreign_key *key = relation->through;
    for (size_t i = 0; i < (key ? key->column_count : 1); i++) {
        if (is_split_by(relation, (key ? key->columns[i] : relation->tenant_column)->name))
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
