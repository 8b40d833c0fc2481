/* Rows that several tenants read, and that seem to be one tenant's. */
#include <string.h>

#include "policy/expression.h"
#include "setup/check/checker.h"
#include "setup/check/key_sql.h"
#include "setup/sensitive.h"

extern const char setup_view_sources_sql[];

static void flag(struct checker *checker, const struct relation *table, const char *sign)
{
    checker_flag(
        checker, SEVERITY_WARNING, "shared-tenant-data", table,
        checker_text(checker, "Several tenants read the same rows of it, yet it %s.", sign),
        (struct remedy){"Unless that is meant, filter it by its owner, or deny it.",
                        .entry = checker_denying(checker, table)});
}

static bool is_shared_by_all(const struct relation *table)
{
    return table->access == ACCESS_SHARED ||
           (relation_is_owned(table) && table->ownership->kind == OWNED_BY_ALL);
}

/* A row that belongs to a shared row, or to a user of several tenants, goes wherever that goes. */
static bool follows_shared_rows(const struct relation *table)
{
    return relation_is_owned(table) && table->ownership->parent_key &&
           ownership_shares_rows(table->ownership->parent_key->parent);
}

static const char *sign_of_tenants(struct checker *checker, const struct relation *table)
{
    const char *name = checker->policy->tenant_column;
    const struct column *column = name ? relation_column(table, name) : NULL;
    if (column && !ownership_depends_on(table, column))
        return "has the tenant column";
    for (size_t i = 0; i < table->key_count; i++) {
        const struct relation *parent = table->keys[i].parent;
        if (parent->ownership && !ownership_shares_rows(parent) &&
            !ownership_depends_on(table, table->keys[i].columns[0]))
            return checker_text(checker, "points to tenants' rows in %s",
                                checker_name(checker, parent));
    }
    return is_shared_by_all(table) && table_looks_like_people(table) ? "seems to hold people"
                                                                     : NULL;
}

/* Under `shared_when: tenant_id IS NULL`, deleting a tenant would publish what it had. */
static void check_publishing_key(struct checker *checker, const struct foreign_key *key)
{
    const struct policy_expression *shared = key->child->ownership->shared_when;
    if (key->on_delete == 'n' &&
        column_list_has(shared->columns.items, shared->columns.count, key->columns[0]))
        checker_flag(checker, SEVERITY_WARNING, "shared-tenant-data", key->child,
                     checker_text(checker,
                                  "When a row of %s is deleted, key \"%s\" sets a column of "
                                  "`shared_when` to NULL, which can share a tenant's rows.",
                                  checker_name(checker, key->parent), key->name),
                     (struct remedy){"Change its action.",
                                     .sql = key_sql_without_actions(checker->arena, key)});
}

static void check_table(struct checker *checker, const struct relation *table)
{
    const char *sign = is_shared_by_all(table) || follows_shared_rows(table)
                           ? sign_of_tenants(checker, table)
                           : NULL;
    if (sign)
        flag(checker, table, sign);
    if (!relation_is_owned(table) || !table->ownership->shared_when)
        return;
    if (table_looks_like_people(table))
        flag(checker, table, "seems to hold people");
    for (size_t i = 0; i < table->key_count; i++)
        check_publishing_key(checker, &table->keys[i]);
}

static void check_view_source(struct checker *checker, struct row row)
{
    const struct relation *view = checker_relation(checker, row);
    const struct relation *source =
        catalog_relation_by_id(checker->catalog, row_oid(row, "source"));
    if (view && source && is_shared_by_all(view) && source->ownership)
        flag(checker, view,
             checker_text(checker, "reads every tenant's rows of %s",
                          checker_name(checker, source)));
}

bool check_sharing(struct checker *checker, struct error *error)
{
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *table = checker->catalog->relations.items[i];
        if (strchr("rpf", table->kind) && !relation_is_partition(table))
            check_table(checker, table);
    }
    return checker_each_row(checker, setup_view_sources_sql, check_view_source, error);
}
