/*
 * Guarantees that a test is true only if the key's parent is the tenant's, and stays so: a stored
 * row, which it locks, or one that the statement writes. It assumes values that are cast as their
 * columns will store them.
 *
 * A plain `EXISTS (SELECT FROM customers WHERE id = 3 AND tenant_id = 7)` reads the statement's
 * snapshot. Customer 3 may since have been deleted, and made again by another tenant.
 */
#include "rewrite/emit/writes_parents.h"

#include <string.h>

#include "plan/deferred_keys.h"
#include "policy/predicate.h"
#include "rewrite/emit/writes_cte.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/sql.h"
#include "rewrite/write/keys.h"

struct parents parents_of(struct write *write, const struct foreign_key *key, bool updates)
{
    struct parents parents = {.write = write, .key = key, .updates = updates};
    for (size_t i = 0; key->role != KEY_CONDITIONS && i < write->earlier.count; i++) {
        if (keys_points_into(key, write->earlier.items[i]->relation))
            LIST_ADD(write->analysis->arena, parents.written,
                     cte_written_parents(write->earlier.items[i], key));
    }
    return parents;
}

const char **parents_columns(const struct parents *parents, const char *table,
                             const struct column *const *columns)
{
    struct analysis *analysis = parents->write->analysis;
    const char **sql = arena_alloc(analysis->arena, parents->key->column_count, sizeof *sql);
    for (size_t i = 0; i < parents->key->column_count; i++)
        sql[i] = columns
                     ? sql_printf(analysis, "%s.%s", table, sql_name(analysis, columns[i]->name))
                     : sql_printf(analysis, "%s.column%zu", table, i + 1);
    return sql;
}

static const char **current_values(const struct parents *parents)
{
    return parents_columns(parents, filter_item_name(parents->write->target),
                           parents->key->columns);
}

static const char *as_item(const struct parents *parents, const char *query, const char *alias)
{
    struct analysis *analysis = parents->write->analysis;
    return sql_printf(analysis, "(%s) AS %s", query,
                      alias_with_columns(analysis, alias, parents->key->column_count));
}

/* Outside a subquery, the planner would compare a constant range with every tenant's statistics. */
static const char *matches(const struct parents *parents, const char *const *columns,
                           const char *const *values)
{
    struct analysis *analysis = parents->write->analysis;
    struct buf sql = {0};
    for (size_t i = 0; i < parents->key->column_count; i++)
        buf_printf(&sql, "%s%s %s %s", i ? " AND " : "", columns[i],
                   predicate_key_equals(analysis->catalog, parents->key, i),
                   parents->key->has_period ? sql_printf(analysis, "(SELECT %s)", values[i])
                                            : values[i]);
    return sql_take(analysis, &sql);
}

/*
 * A row whose key is already stored does not count. If that is another tenant's the statement will
 * fail, but a trigger or a constraint could report on their row before it does. This reads every
 * tenant's keys, and tells no more than the key's unique index is about to.
 */
void parents_add_new_rows(struct parents *parents, const char *query)
{
    const struct foreign_key *key = parents->key;
    struct text *text = parents->write->text;
    struct analysis *analysis = text->analysis;
    const char *own = text_new_name(text, 'n');
    const char *stored = text_new_name(text, 'p');
    const char *lookup =
        sql_printf(analysis, "SELECT FROM %s %s WHERE %s", filter_parent_name(text, key), stored,
                   matches(parents, parents_columns(parents, stored, key->parent_columns),
                           parents_columns(parents, own, NULL)));
    LIST_ADD(analysis->arena, parents->written,
             sql_printf(analysis, "SELECT * FROM %s WHERE NOT EXISTS (%s)",
                        as_item(parents, query, own), lookup));
}

/* ORMs write every column back. The constraint then locks no parent, so neither may the check. */
static bool passes_unchanged(const struct parents *parents)
{
    const struct foreign_key *key = parents->key;
    struct analysis *analysis = parents->write->analysis;
    return parents->updates && key->column_count == 1 && !key->columns[0]->loose_collation &&
           strcmp(predicate_equals(analysis->catalog, key->columns[0]), "=") == 0 &&
           catalog_base_type(analysis->catalog, key->columns[0]->type) ==
               catalog_base_type(analysis->catalog, key->parent_columns[0]->type);
}

/* A null in the owning key would leave the row to no one, unless NOT NULL then rejects it. */
static const char *null_tests(const struct parents *parents, const char *const *values)
{
    const struct foreign_key *key = parents->key;
    struct buf sql = {0};
    for (size_t i = 0; i < key->column_count; i++) {
        if (key == ownership_parent_key(parents->write->relation) && !key->columns[i]->not_null)
            continue;
        if (passes_unchanged(parents))
            buf_printf(&sql, "NULLIF(%s, %s) IS NULL OR ", values[i], current_values(parents)[0]);
        else
            buf_printf(&sql, "%s IS NULL OR ", values[i]);
    }
    return sql_take(parents->write->analysis, &sql);
}

static bool statement_modifies(const struct text *text, const struct relation *relation)
{
    for (size_t i = 0; i < text->modified_tables.count; i++) {
        if (strcmp(text->modified_tables.items[i], relation->name) == 0)
            return true;
    }
    return false;
}

/* Under PERIOD the parents are all the rows that overlap, and the tenant's alone must cover it. */
static const char *period_test(const struct parents *parents, const char *const *values,
                               const char *stored)
{
    struct text *text = parents->write->text;
    size_t last = parents->key->column_count - 1;
    struct buf periods = {0};
    buf_printf(&periods, "(%s)", stored);
    for (size_t i = 0; i < parents->written.count; i++) {
        const char *alias = text_new_name(text, 'n');
        const char *const *columns = parents_columns(parents, alias, NULL);
        buf_printf(&periods, " UNION ALL SELECT %s FROM %s WHERE %s", columns[last],
                   as_item(parents, parents->written.items[i], alias),
                   matches(parents, columns, values));
    }
    const char *alias = text_new_name(text, 'n');
    return sql_printf(text->analysis,
                      "%s OPERATOR(pg_catalog.<@) (SELECT pg_catalog.range_agg(%s.column1) "
                      "FROM (%s) AS %s (column1))",
                      values[last], alias, sql_take(text->analysis, &periods), alias);
}

/*
 * The lock is the one that the constraint takes anyway. But a row that the statement has changed
 * cannot be locked, and within one table no order of writes avoids that.
 */
static const char *stored_test(const struct parents *parents, const char *const *values)
{
    struct write *write = parents->write;
    const struct foreign_key *key = parents->key;
    struct text *text = parents->write->text;
    struct analysis *analysis = text->analysis;
    /* A sealed key has no parent that the tenant may choose. */
    if (!key->parent->ownership)
        return parents->updates ? matches(parents, current_values(parents), values) : "false";
    const char *alias = text_new_name(text, 'p');
    const char **columns = parents_columns(parents, alias, key->parent_columns);
    const char *from = sql_printf(
        analysis, "FROM %s %s WHERE %s AND %s", filter_parent_name(text, key), alias,
        matches(parents, columns, values), filter_for_parent(text, write->relation, key, alias));

    bool is_tree = key != ownership_parent_key(write->relation) && key->role == KEY_POINTS &&
                   keys_points_into(key, write->relation);
    if (!is_tree)
        LIST_ADD(analysis->arena, write->locks_parents_of, key);
    if (key->has_period)
        return period_test(parents, values,
                           sql_printf(analysis, "SELECT * FROM (SELECT %s %s FOR KEY SHARE) AS %s",
                                      columns[key->column_count - 1], from, alias));
    if (is_tree &&
        (statement_modifies(text, write->relation) || statement_modifies(text, key->parent)))
        return sql_printf(analysis, "EXISTS (SELECT %s FOR KEY SHARE) OR EXISTS (SELECT %s)", from,
                          from);
    return sql_printf(analysis, "EXISTS (SELECT %s FOR KEY SHARE)", from);
}

static const char *existence_test(const struct parents *parents, const char *const *values)
{
    struct buf sql = {0};
    buf_add_text(&sql, stored_test(parents, values));
    for (size_t i = 0; !parents->key->has_period && i < parents->written.count; i++) {
        const char *alias = text_new_name(parents->write->text, 'n');
        buf_printf(&sql, " OR EXISTS (SELECT FROM %s WHERE %s)",
                   as_item(parents, parents->written.items[i], alias),
                   matches(parents, parents_columns(parents, alias, NULL), values));
    }
    return sql_take(parents->write->analysis, &sql);
}

/* The last arm of a test, which holds while the proxy lets the key wait for COMMIT. */
static const char *or_deferred(const struct parents *parents)
{
    struct analysis *analysis = parents->write->analysis;
    if (!key_can_wait(parents->key))
        return "";
    const char *label = deferred_key_label(analysis->arena, parents->key);
    if (!strstr(analysis->statement.value, label))
        analysis->statement.value = sql_printf(analysis, "%s%s", analysis->statement.value, label);
    return sql_printf(analysis,
                      " OR pg_catalog.textlike(pg_catalog.set_config('" MISSED_KEYS "', "
                      "pg_catalog.current_setting('" DEFERRED_KEYS "', true), true), '%%%s%%')",
                      label);
}

const char *parents_test(const struct parents *parents, const char *const *values)
{
    return sql_printf(parents->write->analysis, "%s%s%s", null_tests(parents, values),
                      existence_test(parents, values), or_deferred(parents));
}

/* EXCEPT, unlike a search for each row, is never planned to take quadratic time. */
const char *parents_test_all(const struct parents *parents, const char *query)
{
    struct analysis *analysis = parents->write->analysis;
    for (size_t i = 0; i < parents->written.count; i++)
        query = sql_printf(analysis, "%s EXCEPT %s", query, parents->written.items[i]);
    const char *alias = text_new_name(parents->write->text, 'k');
    const char *const *values = parents_columns(parents, alias, NULL);
    /* Without OFFSET 0 the test would be made below a DISTINCT, for every row. */
    return sql_printf(analysis, "NOT EXISTS (SELECT FROM %s WHERE (%s%s%s) IS NOT TRUE)",
                      as_item(parents, sql_printf(analysis, "%s OFFSET 0", query), alias),
                      null_tests(parents, values), stored_test(parents, values),
                      or_deferred(parents));
}

/*
 * That row may be newer than the statement's snapshot, in which its parent's key may still be the
 * tenant's. Only a lock shows that it is so now.
 */
struct wrapping parents_guard_conflict(struct write *write, const char *also)
{
    const struct foreign_key *key = ownership_parent_key(write->relation);
    const char *test = filter_for_item(write->target);
    if (key) {
        struct parents parents = parents_of(write, key, false);
        const char *locked = existence_test(&parents, current_values(&parents));
        /* By itself the test of a stored parent is the filter, which verification looks for. */
        test = parents.written.count || write->relation->ownership->conditions
                   ? sql_printf(write->analysis, "%s AND (%s)", test, locked)
                   : locked;
    }
    return (struct wrapping){
        sql_printf(write->analysis, "CASE WHEN %s%s%s THEN (", test, also ? " AND " : "",
                   also ? also : ""),
        sql_printf(write->analysis, ") ELSE %s END", failure_sql(write, MARKER_CONFLICT, ""))};
}
