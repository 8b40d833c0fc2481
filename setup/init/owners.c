#include "setup/init/owners.h"

#include <string.h>

#include "setup/names.h"

/* How far a link can be trusted to lead every row to its owner. The best come first. */
enum grade {
    GRADE_CONSTRAINT,
    GRADE_NAME,
    GRADE_PARTIAL, /* some rows may have no owner, and stay hidden */
    GRADE_DOUBTFUL,
};

bool column_can_hold_tenant(const struct catalog *catalog, const struct column *column)
{
    oid type = catalog_base_type(catalog, column->type);
    return type == TYPE_INT2 || type == TYPE_INT4 || type == TYPE_INT8 || type == TYPE_TEXT ||
           type == TYPE_VARCHAR || type == TYPE_UUID;
}

static void settle(struct draft_table *table)
{
    table->verdict = table->holds_credentials ? VERDICT_WITHHELD : VERDICT_LISTED;
}

static void suggest_column(const struct draft_tables *tables, struct draft_table *table,
                           const struct column *column, const char *why)
{
    bool is_usual =
        strcmp(column->name, tables->tenant_column) == 0 && strchr("rp", table->relation->kind);
    table->rule = (struct table_rule){.table = table->name,
                                      .kind = is_usual ? RULE_DEFAULT : RULE_TENANT_COLUMN,
                                      .column = is_usual ? NULL : column->name};
    table->may_lack_owner = !column->not_null;
    table->why = why;
}

/* The tenant column's link to a table's own key, as opposed to that table's tenant column. */
static const struct link *link_to_root(const struct draft_tables *tables,
                                       const struct draft_table *table)
{
    for (size_t i = 0; i < table->links.count; i++) {
        const struct link *link = &table->links.items[i];
        if (link_is_single(link) && strcmp(link->column->name, tables->tenant_column) == 0 &&
            (link->is_named_for_parent ||
             strcmp(link->parent_column->name, tables->tenant_column) != 0))
            return link;
    }
    return NULL;
}

/* The table that most tenant columns point to, by Boyer and Moore's majority vote. */
static void find_root(struct draft_tables *tables)
{
    size_t lead = 0;
    for (size_t i = 0; i < tables->count; i++) {
        const struct link *link = link_to_root(tables, &tables->items[i]);
        if (!link || !column_can_hold_tenant(tables->catalog, link->parent_column))
            continue;
        if (lead == 0) {
            tables->root = link->parent;
            tables->root_key = link->parent_column;
        }
        lead = link->parent == tables->root ? lead + 1 : lead - 1;
    }
}

/* The tenant column, or the same words in another spelling, as `orgId` is of `org_id`. */
static const struct column *find_tenant_column(const struct draft_tables *tables,
                                               const struct relation *table)
{
    const struct column *column = relation_column(table, tables->tenant_column);
    AUTO_ARENA struct arena arena = {0};
    const char *wanted = name_joined(&arena, tables->tenant_column);
    for (size_t i = 0; !column && i < table->column_count; i++)
        if (strcmp(name_joined(&arena, table->columns[i].name), wanted) == 0)
            column = &table->columns[i];
    return column;
}

static const struct draft_table *points_elsewhere(const struct draft_tables *tables,
                                                  const struct draft_table *table,
                                                  const struct column *column)
{
    for (size_t i = 0; i < table->links.count; i++) {
        const struct link *link = &table->links.items[i];
        if (link->key && link_is_single(link) && link->column == column && tables->root &&
            strcmp(link->parent->relation->name, tables->root->relation->name) != 0 &&
            link->parent_column != find_tenant_column(tables, link->parent->relation))
            return link->parent;
    }
    return NULL;
}

static void settle_by_column(const struct draft_tables *tables, struct draft_table *table)
{
    const struct column *column = find_tenant_column(tables, table->relation);
    if (table == tables->root) {
        suggest_column(tables, table, tables->root_key, "the table of tenants");
        table->may_lack_owner = false;
        table->verdict = VERDICT_LISTED;
    } else if (!column || table->relation->kind == 'v') {
        return;
    } else if (!column_can_hold_tenant(tables->catalog, column)) {
        table->why = "its tenant column is not an integer, text or uuid";
    } else if (strchr("mf", table->relation->kind)) {
        suggest_column(tables, table, column, "if no row draws on several tenants' data");
    } else if (points_elsewhere(tables, table, column)) {
        table->why = "its tenant column points to another table than the others do";
    } else {
        suggest_column(tables, table, column, NULL);
        settle(table);
    }
}

static bool is_required(const struct link *link)
{
    bool required = link->column->not_null;
    for (size_t i = 1; link->key && i < link->key->column_count; i++)
        required &= link->key->columns[i]->not_null;
    return required;
}

static bool cascades(const struct link *link)
{
    return link->key && link->key->on_delete == 'c';
}

/* A nullable `last_editor_id` or `default_team_id` says nothing of whose the row is. */
static enum grade grade_of(const struct draft_table *table, const struct link *link)
{
    if (link->key && !link->key->validated)
        return GRADE_DOUBTFUL;
    if (!is_required(link))
        return link->is_named_for_parent || (cascades(link) && !table->holds_people)
                   ? GRADE_PARTIAL
                   : GRADE_DOUBTFUL;
    if (link->parent->may_lack_owner)
        return GRADE_PARTIAL;
    return link->key ? GRADE_CONSTRAINT : GRADE_NAME;
}

/* Higher for a link that looks more like "is a part of". */
static int rank_of(const struct draft_tables *tables, const struct draft_table *table,
                   const struct link *link)
{
    const char *parent = link->parent->relation->name;
    size_t stem = strlen(parent);
    stem -= stem > 1 && parent[stem - 1] == 's';
    return 1 + link->is_named_for_parent + 2 * (strncmp(table->relation->name, parent, stem) == 0) +
           4 * cascades(link) + 8 * (link->key != NULL) + 16 * (link->parent == tables->root) +
           32 * is_required(link);
}

/* A column's name reads better than the constraint's, but only where it picks this key alone. */
static const char *name_for_rule(const struct relation *table, const struct link *link)
{
    for (size_t i = 0; link->key && i < table->key_count; i++) {
        const struct foreign_key *other = &table->keys[i];
        if (other != link->key &&
            (column_list_has(other->columns, other->column_count, link->column) ||
             strcmp(other->name, link->column->name) == 0))
            return link->key->name;
    }
    return link->column->name;
}

static void suggest_link(const struct draft_tables *tables, struct draft_table *table,
                         const struct link *link, const char *doubt)
{
    const char *why = arena_printf(tables->arena, "points to %s%s%s", link->parent->name,
                                   link->key ? "" : " by its name alone", doubt);
    if (link_is_single(link) && link->parent_column == tables->root_key &&
        column_can_hold_tenant(tables->catalog, link->column)) {
        suggest_column(tables, table, link->column, why);
        return;
    }
    table->rule = (struct table_rule){
        .table = table->name, .kind = RULE_THROUGH, .column = name_for_rule(table->relation, link)};
    if (!link->key)
        table->rule.references.name =
            arena_printf(tables->arena, "%s.%s", link->parent->name, link->parent_column->name);
    table->may_lack_owner = !is_required(link) || link->parent->may_lack_owner;
    table->owner = link->parent;
    table->why = why;
}

/* Returns whether the suggestion is good enough to be a rule. */
static bool suggest_best_link(const struct draft_tables *tables, struct draft_table *table,
                              enum grade grade)
{
    const struct link *best = NULL;
    int best_rank = 0;
    bool tied = false;
    for (size_t i = 0; i < table->links.count; i++) {
        const struct link *link = &table->links.items[i];
        if (link->parent->verdict != VERDICT_LISTED || grade_of(table, link) != grade)
            continue;
        int rank = rank_of(tables, table, link);
        if (rank > best_rank) {
            best = link;
            best_rank = rank;
            tied = false;
        } else if (best && rank == best_rank && link->parent == best->parent) {
            tied = true; /* like a sender and a recipient: either could be the owner */
        }
    }
    if (!best)
        return false;
    const char *doubt = tied                                 ? ", but so does another key"
                        : best->key && !best->key->validated ? ", but is NOT VALID; validate it"
                        : grade == GRADE_DOUBTFUL            ? ", but may not name its owner"
                        : !is_required(best)                 ? "; rows with NULL there stay hidden"
                                                             : "";
    suggest_link(tables, table, best, doubt);
    return !tied && grade != GRADE_DOUBTFUL;
}

/* A round settles only tables whose parents were settled before it, so the shortest path wins. */
static bool settle_next_level(struct draft_tables *tables, enum grade grade)
{
    LIST_OF(struct draft_table *) settled = {0};
    for (struct draft_table *table = tables->items; table < tables->items + tables->count; table++)
        if (table->verdict == VERDICT_UNSURE && (grade != GRADE_DOUBTFUL || !table->why) &&
            suggest_best_link(tables, table, grade))
            LIST_ADD(tables->arena, settled, table);
    for (size_t i = 0; i < settled.count; i++)
        settle(settled.items[i]);
    return settled.count > 0;
}

size_t owners_settle(struct draft_tables *tables, const char *tenant_column)
{
    tables->tenant_column = tenant_column;
    tables->root = NULL;
    tables->root_key = NULL;
    for (size_t i = 0; i < tables->count; i++) {
        struct draft_table *table = &tables->items[i];
        table->verdict = VERDICT_UNSURE;
        table->rule = (struct table_rule){.table = table->name, .kind = RULE_DENY};
        table->may_lack_owner = false;
        table->owner = NULL;
        table->why = NULL;
    }
    if (!tenant_column)
        return 0;

    find_root(tables);
    for (size_t i = 0; i < tables->count; i++)
        settle_by_column(tables, &tables->items[i]);
    for (enum grade grade = GRADE_CONSTRAINT; grade <= GRADE_DOUBTFUL;)
        grade = settle_next_level(tables, grade) ? GRADE_CONSTRAINT : grade + 1;

    size_t owned = 0;
    for (size_t i = 0; i < tables->count; i++)
        owned += tables->items[i].verdict != VERDICT_UNSURE;
    return owned;
}
