/* Filters that no index serves. */
#include "loader/database.h"
#include "policy/expression.h"
#include "setup/check/checker.h"

extern const char setup_indexed_columns_sql[];

struct indexes {
    struct checker *checker;
    struct map places;
    struct map flagged;
};

static const char *place(struct checker *checker, oid table, const char *first, const char *name,
                         bool is_partial)
{
    return checker_text(checker, "%u %d %s %s", table, is_partial,
                        spell_name(checker->arena, first), name);
}

/* Whether one of the columns leads an index, or follows `first` there. */
static bool serves(const struct indexes *indexes, const struct relation *table, const char *first,
                   const struct column *const *columns, size_t count, bool is_partial)
{
    for (size_t i = 0; i < count; i++)
        if (map_get_text(&indexes->places,
                         place(indexes->checker, table->id, first, columns[i]->name, is_partial)))
            return true;
    return false;
}

static void require(struct indexes *indexes, const struct relation *table,
                    const struct column *const *columns, size_t count, const char *purpose)
{
    struct checker *checker = indexes->checker;
    if (table->kind == 'f' || table->kind == 'v' ||
        serves(indexes, table, "", columns, count, false))
        return;
    const char *list = spell_columns(checker->arena, columns, count);
    const char *sql = checker_text(checker, "CREATE INDEX %sON %s (%s);",
                                   table->kind == 'p' ? "" : "CONCURRENTLY ",
                                   spell_relation(checker->arena, table), list);
    if (!map_put_text(&indexes->flagged, sql, indexes))
        checker_flag(checker, SEVERITY_WARNING, "missing-index", table,
                     checker_text(checker, "No index starts with %s, so %s.", list, purpose),
                     (struct remedy){.sql = sql});
}

static void check_referrer(struct indexes *indexes, const struct relation *table,
                           const struct foreign_key *link)
{
    const struct relation *referrer = link->parent;
    const struct column *tenant = ownership_tenant_column(referrer);
    if (!tenant ||
        !serves(indexes, referrer, tenant->name, link->parent_columns, link->column_count, false))
        require(indexes, referrer, link->parent_columns, link->column_count,
                checker_text(indexes->checker, "finding one row of %s scans this table",
                             checker_name(indexes->checker, table)));
}

static void check_filter(struct indexes *indexes, const struct relation *table)
{
    const struct ownership *ownership = table->ownership;
    if (ownership->kind == OWNED_BY_COLUMN || ownership->kind == OWNED_THROUGH_KEY)
        require(indexes, table, ownership->columns, ownership->owner_column_count,
                "finding one tenant's rows reads everyone's");
    for (size_t i = 0; ownership->kind == OWNED_BY_REFERRERS && i < ownership->links.count; i++)
        check_referrer(indexes, table, ownership->links.items[i]);

    const struct policy_expression *shared = ownership->shared_when;
    if (shared && shared->columns.count &&
        !serves(indexes, table, "", shared->columns.items, shared->columns.count, true))
        require(indexes, table, shared->columns.items, shared->columns.count,
                "finding the shared rows reads every tenant's");
}

bool check_indexes(struct checker *checker, struct error *error)
{
    AUTO_RESULT PGresult *result =
        database_query(checker->connection, setup_indexed_columns_sql, error);
    if (!result)
        return false;
    struct indexes indexes = {.checker = checker};
    for (struct row row = {result, 0}; row.index < PQntuples(result); row.index++)
        map_put_text(&indexes.places,
                     place(checker, row_oid(row, "relation"), row_text(row, "first"),
                           row_text(row, "name"), row_flag(row, "is_partial")),
                     result);
    for (size_t i = 0; i < checker->catalog->relations.count; i++) {
        const struct relation *table = checker->catalog->relations.items[i];
        if (relation_is_owned(table) && !relation_is_partition(table))
            check_filter(&indexes, table);
    }
    map_free(&indexes.places, NULL);
    map_free(&indexes.flagged, NULL);
    return true;
}
