#include "setup/init/refine.h"

#include <string.h>

#include "setup/init/owners.h"
#include "setup/init/tenant_column.h"
#include "setup/names.h"
#include "setup/sensitive.h"
#include "setup/spell.h"

typedef bool link_test(const struct draft_tables *tables, const struct draft_table *child,
                       const struct link *link);

static bool is_any(const struct draft_tables *tables, const struct draft_table *child,
                   const struct link *link)
{
    (void)tables, (void)child, (void)link;
    return true;
}

/* No two rows point to one, so that one is a part of the row: an account's settings, say. */
static bool is_one_to_one(const struct draft_tables *tables, const struct draft_table *child,
                          const struct link *link)
{
    (void)tables, (void)child;
    return link->key && link->column->is_unique && !link->column->in_primary_key;
}

static bool name_mentions(struct arena *arena, const struct draft_table *table,
                          const struct draft_table *other)
{
    const char *name = name_joined(arena, other->relation->name);
    size_t length = strlen(name);
    const char *singular = arena_copy(arena, name, length > 3 ? length - 1 : length);
    return strstr(name_joined(arena, table->relation->name), singular) != NULL;
}

/* As `members.user_id` or `team_users.user_id` is, and `members.invited_by` is not. */
static bool is_membership(const struct draft_tables *tables, const struct draft_table *child,
                          const struct link *link)
{
    struct arena *arena = tables->arena;
    const char *name = name_words(arena, child->relation->name);
    if (name_has(name, "invite invites invitation invitations request requests") ||
        name_has(name_words(arena, link->column->name), "by inviter creator"))
        return false;
    return name_has(name, "member members membership memberships collaborator collaborators") ||
           (tables->root && name_mentions(arena, child, tables->root) &&
            name_mentions(arena, child, link->parent));
}

/* The columns of tenants' own tables that point to `parent`. */
static struct policy_names find_references(const struct draft_tables *tables,
                                           const struct draft_table *parent, link_test *test)
{
    struct policy_names names = {0};
    for (size_t i = 0; i < tables->count; i++) {
        const struct draft_table *child = &tables->items[i];
        if (child->verdict != VERDICT_LISTED || child->rule.kind == RULE_REFERENCED_BY)
            continue;
        for (size_t n = 0; n < child->links.count; n++) {
            const struct link *link = &child->links.items[n];
            if (link->parent == parent && link_is_single(link) && test(tables, child, link))
                LIST_ADD(
                    tables->arena, names,
                    (struct policy_name){.name = arena_printf(tables->arena, "%s.%s", child->name,
                                                              link->column->name)});
        }
    }
    return names;
}

static bool suggest_references(const struct draft_tables *tables, struct draft_table *table,
                               link_test *test, const char *why)
{
    struct policy_names names = find_references(tables, table, test);
    if (names.count == 0)
        return false;
    table->rule = (struct table_rule){table->name, RULE_REFERENCED_BY, .referenced_by = names};
    table->may_lack_owner = false;
    table->owner = NULL;
    table->why = why;
    return true;
}

static bool owns_others(const struct draft_tables *tables, const struct draft_table *table)
{
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i].owner == table)
            return true;
    return false;
}

/* A required key to a row says more about its owner than an optional key from it does. */
static bool is_required_part(const struct draft_tables *tables, const struct draft_table *child,
                             const struct link *link)
{
    return is_one_to_one(tables, child, link) && link->column->not_null;
}

static void settle_referenced(const struct draft_tables *tables, struct draft_table *table)
{
    static const char people[] = "each tenant reads its own people";
    static const char part[] = "each row is a part of one that points to it";
    if (table->verdict == VERDICT_LISTED && table->owner && table->may_lack_owner &&
        !owns_others(tables, table))
        suggest_references(tables, table, is_required_part, part);
    if (table->verdict != VERDICT_UNSURE || table->holds_credentials)
        return;
    if (table->holds_people ? suggest_references(tables, table, is_membership, people) ||
                                  suggest_references(tables, table, is_any, people)
                            : suggest_references(tables, table, is_one_to_one, part))
        table->verdict = VERDICT_LISTED;
}

static struct policy_names find_secrets(const struct draft_tables *tables,
                                        const struct draft_table *table)
{
    const struct relation *relation = table->relation;
    struct policy_names secrets = {0};
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (column_looks_secret(tables->catalog, relation, column) &&
            !(tables->tenant_column && strcmp(column->name, tables->tenant_column) == 0))
            LIST_ADD(tables->arena, secrets, (struct policy_name){.name = column->name});
    }
    return secrets;
}

static void suggest_likely_column(const struct draft_tables *tables, struct draft_table *table)
{
    const struct relation *relation = table->relation;
    const char *stem = name_key_stem(tables->arena, tables->tenant_column);
    const char *name = name_joined(tables->arena, relation->name);
    bool may_be_root = !tables->root && stem && strncmp(name, stem, strlen(stem) - 1) == 0 &&
                       strlen(name) <= strlen(stem) + 2;
    for (size_t i = 0; i < relation->column_count && !table->why; i++) {
        const struct column *column = &relation->columns[i];
        if (!column_can_hold_tenant(tables->catalog, column))
            continue;
        if (may_be_root && strcmp(column->name, "id") == 0)
            table->why = "if this is the table of tenants";
        else if (tenant_column_is_likely(column->name))
            table->why = "if this column holds the same tenant ids";
        if (table->why)
            table->rule =
                (struct table_rule){table->name, RULE_TENANT_COLUMN, .column = column->name};
    }
}

static bool points_to_people(const struct draft_table *table)
{
    for (size_t i = 0; i < table->links.count; i++)
        if (table->links.items[i].parent->holds_people)
            return true;
    return false;
}

static void suggest_for_unsure(const struct draft_tables *tables, struct draft_table *table)
{
    if (table->holds_credentials) {
        table->verdict = VERDICT_WITHHELD;
        return;
    }
    if (!table->why && table->polymorphic_key)
        table->why = arena_printf(tables->arena,
                                  "%s can point into several tables; to take the rows of one, "
                                  "use through and references",
                                  table->polymorphic_key->name);
    if (tables->tenant_column)
        suggest_likely_column(tables, table);
    if (table->why || !suggest_references(tables, table, is_any, "the rows that tenants point to"))
        return;
    if (!table->holds_people && !points_to_people(table) && !find_secrets(tables, table).count) {
        table->why = arena_printf(tables->arena, "if all may read it; else referenced_by: [%s]",
                                  table->rule.referenced_by.items[0].name);
        table->rule = (struct table_rule){.table = table->name, .kind = RULE_SHARED};
    }
}

static const struct column *find_built_in_flag(struct arena *arena, const struct relation *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == TYPE_BOOL &&
            name_ends_with(name_words(arena, table->columns[i].name),
                           "is_system is_global builtin built_in predefined"))
            return &table->columns[i];
    return NULL;
}

static bool may_be_one_persons(const struct draft_table *table, const struct column *owner)
{
    for (size_t i = 0; i < table->links.count; i++) {
        const struct link *link = &table->links.items[i];
        if (link->parent->holds_people && link->is_named_for_parent && link->column != owner)
            return true;
    }
    return table->holds_people;
}

/* The column whose NULL leaves a row without an owner, or NULL. */
static const struct column *optional_owner(const struct draft_tables *tables,
                                           const struct draft_table *table)
{
    const char *name = table->rule.column ? table->rule.column : tables->tenant_column;
    const struct column *column =
        table->may_lack_owner ? relation_column(table->relation, name) : NULL;
    return column && !column->not_null ? column : NULL;
}

/*
 * A row without a tenant is as often one user's own, or left behind, as it is everyone's. And what
 * belongs to a shared row is shared too, though it may be one tenant's use of it.
 */
static void share_built_in_rows(const struct draft_tables *tables, struct draft_table *table)
{
    struct arena *arena = tables->arena;
    const struct column *owner = optional_owner(tables, table);
    if (!owner)
        return;
    const struct column *flag = find_built_in_flag(arena, table->relation);
    const char *is_null = arena_printf(arena, "%s IS NULL", spell_name_plainly(arena, owner->name));
    if (may_be_one_persons(table, owner) || table->rule.hidden.count) {
        table->why = arena_printf(arena, "rows where %s stay hidden", is_null);
    } else if (flag && !owns_others(tables, table)) {
        table->rule.shared_when.name =
            arena_printf(arena, "%s AND %s", is_null, spell_name_plainly(arena, flag->name));
        table->why = "everyone reads the built-in rows";
    } else {
        table->why =
            arena_printf(arena, "if rows with no owner are everyone's, add shared_when: %s",
                         spell_yaml(arena, is_null));
    }
}

static bool has_listed_ancestor(const struct draft_tables *tables, const struct relation *heir)
{
    for (size_t p = 0; p < heir->parents.count; p++) {
        const struct relation *parent = heir->parents.items[p];
        for (size_t i = 0; i < tables->count; i++)
            if (tables->items[i].relation == parent && tables->items[i].verdict == VERDICT_LISTED)
                return true;
        if (has_listed_ancestor(tables, parent))
            return true;
    }
    return false;
}

/* Its name may be a tenant's, so it gets an entry only for a secret that its parent lacks. */
static void settle_heir(const struct draft_tables *tables, struct draft_table *table)
{
    const struct relation *heir = table->relation;
    struct policy_names secrets = find_secrets(tables, table);
    table->rule = (struct table_rule){.table = table->name};
    for (size_t i = 0; i < secrets.count; i++)
        if (!relation_column(heir->parents.items[0], secrets.items[i].name))
            LIST_ADD(tables->arena, table->rule.hidden, secrets.items[i]);
    table->verdict = table->rule.hidden.count ? VERDICT_LISTED : VERDICT_INHERITED;
    table->why = NULL;
}

static void settle_view(const struct draft_tables *tables, struct draft_table *view)
{
    struct policy_names secrets = find_secrets(tables, view);
    view->rule = (struct table_rule){.table = view->name};
    if (secrets.count)
        view->why = arena_printf(tables->arena, "%s looks like a secret", secrets.items[0].name);
    else
        view->verdict = VERDICT_LISTED;
}

static void refine(const struct draft_tables *tables, struct draft_table *table)
{
    if (table->relation->kind == 'v') {
        settle_view(tables, table);
        return;
    }
    if (has_listed_ancestor(tables, table->relation)) {
        settle_heir(tables, table);
        return;
    }
    if (table->verdict == VERDICT_UNSURE)
        suggest_for_unsure(tables, table);
    if (table->rule.kind == RULE_DENY)
        return;
    table->rule.hidden = find_secrets(tables, table);
    if (table->verdict == VERDICT_LISTED)
        share_built_in_rows(tables, table);
    /* Whoever can add a row to it can log in. */
    if (table->verdict == VERDICT_WITHHELD)
        table->rule.forbidden_writes = EVERY_WRITE_EVENT;
}

void refine_rules(struct draft_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++)
        settle_referenced(tables, &tables->items[i]);
    for (size_t i = 0; i < tables->count; i++)
        refine(tables, &tables->items[i]);
}
