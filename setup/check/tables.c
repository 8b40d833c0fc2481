/* Tables and views: which are out of reach, which are shared too freely, and which are slow. */
#include <string.h>

#include "loader/database.h"
#include "setup/check/check.h"
#include "setup/check/checker.h"

extern const char setup_indexed_columns_sql[];
extern const char setup_view_sources_sql[];

static void check_unclassified(struct checker *checker, const struct relation *table)
{
    const struct schema *schema = catalog_schema(checker->catalog, table->schema);
    if (!schema || !schema->allowed || !strchr("rpmf", table->kind) || table->denied_by_rule ||
        relation_is_partition(table) || (table->parents.count && table->ownership))
        return;
    checker_flag(
        checker, SEVERITY_WARNING, "unclassified-table", table,
        checker_text(checker, "Tenants cannot reach it: %s.", table->why_not),
        checker_text(checker,
                     "Give it a tenant_column, through or shared rule; or, to keep it hidden, %s.",
                     checker_rule_advice(checker, table, "deny: true")));
}

static void flag_shared(struct checker *checker, const struct relation *table, const char *sign)
{
    checker_flag(checker, SEVERITY_WARNING, "shared-tenant-data", table,
                 checker_text(checker, "Every tenant reads all of it, yet it %s.", sign),
                 "Unless that is meant, remove `shared`, and filter or deny it.");
}

static void check_shared(struct checker *checker, const struct relation *table)
{
    const char *column = checker->policy->tenant_column;
    if (relation_is_partition(table) || strchr("vm", table->kind))
        return;
    if (column && relation_column(table, column)) {
        flag_shared(checker, table, "has the tenant column");
        return;
    }
    for (size_t i = 0; i < table->key_count; i++)
        if (table->keys[i].parent->ownership)
            flag_shared(checker, table,
                        checker_text(checker, "points to tenants' rows in %s",
                                     checker_name(checker, table->keys[i].parent)));
}

static void check_view_source(struct checker *checker, struct row row)
{
    const struct relation *view = checker_relation(checker, row);
    const struct relation *source =
        catalog_relation_by_id(checker->catalog, row_oid(row, "source"));
    if (view && source && view->access == ACCESS_SHARED && source->ownership)
        flag_shared(checker, view,
                    checker_text(checker, "reads every tenant's rows of %s",
                                 checker_name(checker, source)));
}

static void check_view(struct checker *checker, const struct relation *view)
{
    if (!checker->can_plan)
        return;
    const char *sql =
        checker_text(checker, "SELECT * FROM %s", spell_relation(checker->arena, view));
    struct template *plan = checker->rewriter->rewrite(checker->rewriter->context, sql);
    const struct refusal *refusal = plan->refusal;
    if (refusal)
        checker_flag(checker, SEVERITY_WARNING, "refused-view", view,
                     checker_text(checker, "Reading it is refused: %s.",
                                  refusal->reason[0] ? refusal->reason : refusal->message),
                     checker_text(checker, "Allow what it uses; or, to keep it hidden, %s.",
                                  checker_rule_advice(checker, view, "deny: true")));
    template_release(plan);
}

static void check_view_rights(struct checker *checker, const struct relation *view)
{
    const struct schema *schema = catalog_schema(checker->catalog, view->schema);
    if (schema && schema->allowed && !view->denied_by_rule)
        checker_flag(checker, SEVERITY_WARNING, "refused-view", view,
                     checker_text(checker, "Reading it is refused: %s.", view->why_not),
                     checker_text(checker, "To read it with the upstream role's rights, %s.",
                                  checker_accept_advice(checker, view, view->needs_owner_for)));
}

static void check_tenant_column(struct checker *checker, const struct relation *table)
{
    const struct column *column = table->ownership->tenant_column;
    const char *alter =
        checker_text(checker, "ALTER TABLE %s ALTER %s", spell_relation(checker->arena, table),
                     spell_name(checker->arena, column->name));
    if (column->loose_collation)
        checker_flag(
            checker, SEVERITY_ERROR, "loose-tenant-collation", table,
            "Its tenant column's collation takes different texts as equal, so two tenants "
            "could share rows.",
            checker_text(checker, "%s TYPE %s COLLATE \"default\";", alter, column->type_sql));
    if (!column->not_null && strchr("rp", table->kind))
        checker_flag(checker, SEVERITY_NOTE, "nullable-tenant-column", table,
                     "No tenant sees a row whose tenant column is NULL.",
                     checker_text(checker, "If there should be none: %s SET NOT NULL;", alter));
}

static const char *column_key(struct checker *checker, oid relation, const char *name)
{
    return checker_text(checker, "%u %s", relation, name);
}

static void check_index(struct checker *checker, const struct relation *table,
                        const struct map *indexed)
{
    const struct column *const *columns = table->ownership->columns;
    size_t count = table->ownership->column_count;
    for (size_t i = 0; i < count; i++)
        if (map_get_text(indexed, column_key(checker, table->id, columns[i]->name)))
            return;
    const char *list = spell_columns(checker->arena, columns, count);
    checker_flag(
        checker, SEVERITY_WARNING, "missing-index", table,
        checker_text(checker,
                     "No index starts with %s, so finding one tenant's rows reads everyone's.",
                     list),
        checker_text(checker, "CREATE INDEX %sON %s (%s);",
                     table->kind == 'p' ? "" : "CONCURRENTLY ",
                     spell_relation(checker->arena, table), list));
}

static void check_relation(struct checker *checker, const struct relation *relation,
                           const struct map *indexed)
{
    if (relation->access == ACCESS_NONE)
        check_unclassified(checker, relation);
    if (relation->access == ACCESS_NONE && relation->needs_owner_for)
        check_view_rights(checker, relation);
    if (relation->access == ACCESS_SHARED)
        check_shared(checker, relation);
    if (relation->access == ACCESS_VIEW)
        check_view(checker, relation);
    if (!relation_is_owned(relation) || relation_is_partition(relation))
        return;
    if (relation->ownership->tenant_column)
        check_tenant_column(checker, relation);
    if (relation->kind != 'f')
        check_index(checker, relation, indexed);
}

bool check_tables(struct checker *checker, struct error *error)
{
    AUTO_RESULT PGresult *result =
        database_query(checker->connection, setup_indexed_columns_sql, error);
    if (!result)
        return false;
    struct map indexed = {0};
    for (struct row row = {result, 0}; row.index < PQntuples(result); row.index++)
        map_put_text(&indexed, column_key(checker, row_oid(row, "relation"), row_text(row, "name")),
                     result);
    for (size_t i = 0; i < checker->catalog->relations.count; i++)
        check_relation(checker, checker->catalog->relations.items[i], &indexed);
    map_free(&indexed, NULL);
    return checker_each_row(checker, setup_view_sources_sql, check_view_source, error);
}
