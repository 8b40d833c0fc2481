/* Rows that already point at another tenant's, having been written past the proxy. */
#include <string.h>

#include "common/quote.h"
#include "loader/database.h"
#include "policy/expression.h"
#include "setup/check/checker.h"

struct search {
    struct dialect dialect;
    struct buf from;
    struct buf unshared; /* conditions that leave out the rows which are everyone's */
};

static bool has_one_owner(const struct relation *table)
{
    while (ownership_parent_key(table))
        table = ownership_parent_key(table)->parent;
    return ownership_tenant_column(table);
}

static const char *no_claim(const struct dialect *dialect, const char *name)
{
    (void)dialect, (void)name;
    return "NULL::text";
}

static void join_parent(struct search *search, const struct foreign_key *key, const char *child,
                        const char *parent)
{
    const struct dialect *dialect = &search->dialect;
    const char **values = predicate_columns(dialect, child, key->columns, key->column_count);
    buf_printf(&search->from, " JOIN %s %s ON %s", predicate_parent_table(dialect, key), parent,
               predicate_key_match(dialect, key, parent, values));
}

/* Joins up to the table that has the tenant column, and returns that column as text. */
static const char *join_owner(struct search *search, const struct relation *table,
                              const char *alias)
{
    const struct dialect *dialect = &search->dialect;
    const struct policy_expression *shared = table->ownership->shared_when;
    if (shared)
        buf_printf(&search->unshared, " AND %s IS NOT TRUE",
                   expression_sql(dialect, shared,
                                  predicate_columns(dialect, alias, shared->columns.items,
                                                    shared->columns.count)));
    const struct foreign_key *key = ownership_parent_key(table);
    if (!key)
        return arena_printf(dialect->arena, "%s.%s::text COLLATE \"C\"", alias,
                            spell_name(dialect->arena, ownership_tenant_column(table)->name));
    const char *parent = arena_printf(dialect->arena, "%s_", alias);
    join_parent(search, key, alias, parent);
    return join_owner(search, key->parent, parent);
}

static const char *crossing_rows_sql(struct checker *checker, const struct foreign_key *key)
{
    struct search search = {.dialect = spell_dialect(checker->arena, checker->catalog)};
    search.dialect.claim = no_claim;
    buf_printf(&search.from, "%s%s c", key->child->kind == 'p' ? "" : "ONLY ",
               spell_relation(checker->arena, key->child));
    join_parent(&search, key, "c", "p");
    const char *child_owner = join_owner(&search, key->child, "c");
    const char *parent_owner = join_owner(&search, key->parent, "p");
    const char *sql = checker_text(checker, "FROM %s WHERE %s <> %s%s", search.from.data,
                                   child_owner, parent_owner, buf_text(&search.unshared));
    buf_free(&search.from);
    buf_free(&search.unshared);
    return sql;
}

void check_crossing_rows(struct checker *checker, const struct foreign_key *key)
{
    static const char rule[] = "cross-tenant-rows";
    const struct relation *child = key->child;
    const char *only = checker->report->only_rule;
    if (!has_one_owner(child) || !has_one_owner(key->parent) ||
        (findings_skips(checker->report, rule, checker_name(checker, child)) &&
         !(only && strcmp(only, "rows-not-checked") == 0)))
        return;
    const char *rows = crossing_rows_sql(checker, key);

    /* With row_security off, a policy that would hide rows from the count is an error instead. */
    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, "SET LOCAL row_security = off; SELECT set_config('search_path', ");
    quote_literal(&sql, key->parent->ownership->shares_rows || child->ownership->shares_rows
                            ? checker->rewriter->ruleset->search_path
                            : "pg_catalog");
    buf_printf(&sql, ", true); SELECT pg_catalog.count(*) %s", rows);
    struct error error;
    AUTO_RESULT PGresult *result = database_query(checker->connection, sql.data, &error);
    if (!result)
        checker_flag(checker, SEVERITY_NOTE, "rows-not-checked", child,
                     checker_text(checker,
                                  "Key \"%s\" was not searched for rows that cross tenants: %s.",
                                  key->name, error.message),
                     advise(checker_text(checker, "As the owner, run: SELECT c.* %s;", rows)));
    else if (strcmp(PQgetvalue(result, 0, 0), "0") != 0)
        checker_flag(
            checker, SEVERITY_ERROR, rule, child,
            checker_text(checker,
                         "Rows that point through \"%s\" at another tenant's row of %s: %s.",
                         key->name, checker_name(checker, key->parent), PQgetvalue(result, 0, 0)),
            advise(checker_text(checker, "Correct the rows of: SELECT c.* %s;", rows)));
}
