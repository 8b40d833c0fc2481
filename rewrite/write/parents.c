#include "rewrite/write/parents.h"

#include <string.h>

#include "policy/predicate.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/sql.h"

static struct text *text_of(const struct parents *parents)
{
    return parents->write->level->text;
}

struct parents parents_of(struct write *write, const struct foreign_key *key)
{
    struct parents parents = {.write = write, .key = key};
    siblings_add_parents(write, key, &parents.written);
    return parents;
}

static bool is_arbiter(const PgQuery__InferClause *infer, const struct column *column)
{
    for (size_t i = 0; infer && !infer->where_clause && i < infer->n_index_elems; i++) {
        if (strcmp(infer->index_elems[i]->index_elem->name, column->name) == 0)
            return true;
    }
    return false;
}

/*
 * They can if the key of each is the tenant's once the statement has succeeded. A row that is
 * stored has that by the key's unique index, and so has one that updates the row which holds its
 * key.
 */
bool parents_include_own_rows(const struct write *write, const struct foreign_key *key)
{
    if (!write->inserts || write->redraws_identities || write->keys.may_intercept_rows ||
        key->has_period || !keys_points_into(key, write->relation))
        return false;
    const PgQuery__OnConflictClause *conflict = write->conflict;
    for (size_t i = 0; conflict && i < key->column_count; i++) {
        if (!conflict->n_target_list || !is_arbiter(conflict->infer, key->parent_columns[i]))
            return false;
    }
    return true;
}

const char **parents_columns_of(const struct parents *parents, const char *alias)
{
    struct analysis *analysis = text_of(parents)->analysis;
    const char **columns =
        arena_alloc(analysis->arena, parents->key->column_count, sizeof *columns);
    for (size_t i = 0; i < parents->key->column_count; i++)
        columns[i] = sql_printf(analysis, "%s.column%zu", alias, i + 1);
    return columns;
}

/* `(query) AS alias (column1, column2)` */
static const char *as_item(const struct parents *parents, const char *query, const char *alias)
{
    struct buf item = {0};
    buf_printf(&item, "(%s) AS %s (", query, alias);
    for (size_t i = 0; i < parents->key->column_count; i++)
        buf_printf(&item, "%scolumn%zu", i ? ", " : "", i + 1);
    buf_add_text(&item, ")");
    return sql_take(text_of(parents)->analysis, &item);
}

static const char *matches(const struct parents *parents, const char *const *columns,
                           const char *const *values)
{
    struct analysis *analysis = text_of(parents)->analysis;
    struct buf sql = {0};
    for (size_t i = 0; i < parents->key->column_count; i++)
        buf_printf(&sql, "%s%s %s %s", i ? " AND " : "", columns[i],
                   predicate_key_equals(analysis->catalog, parents->key, i), values[i]);
    return sql_take(analysis, &sql);
}

/*
 * A row whose key is already stored does not count. If that is another tenant's the statement will
 * fail, but a trigger or a constraint could report on their row before it does. This reads every
 * tenant's keys, and tells no more than the key's unique index is about to.
 */
void parents_add_own_rows(struct parents *parents, const char *query)
{
    const struct foreign_key *key = parents->key;
    struct text *text = text_of(parents);
    struct analysis *analysis = text->analysis;
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", sql_name(analysis, key->parent_columns[i]->name));
    const char *all_keys =
        sql_trusted(analysis, sql_printf(analysis, "SELECT %s FROM %s", buf_text(&names),
                                         filter_parent_name(analysis, key)));
    const char *own = text_new_name(text, 'n');
    const char *stored = text_new_name(text, 'p');
    parents->ends_with_own_rows = true;
    LIST_ADD(analysis->arena, parents->written,
             sql_printf(analysis, "SELECT * FROM %s WHERE NOT EXISTS (SELECT FROM %s WHERE %s)",
                        as_item(parents, query, own), as_item(parents, all_keys, stored),
                        matches(parents, parents_columns_of(parents, stored),
                                parents_columns_of(parents, own))));
}

/* A null in the owning key would leave the row to no one, unless NOT NULL then rejects it. */
static const char *null_tests(const struct parents *parents, const char *const *values)
{
    const struct foreign_key *key = parents->key;
    struct buf sql = {0};
    for (size_t i = 0; i < key->column_count; i++) {
        if (key == parents->write->relation->through && !key->columns[i]->not_null)
            continue;
        if (parents->current)
            buf_printf(&sql, "NULLIF(%s, %s) IS NULL OR ", values[i], parents->current);
        else
            buf_printf(&sql, "%s IS NULL OR ", values[i]);
    }
    return sql_take(text_of(parents)->analysis, &sql);
}

static bool statement_modifies(const struct text *text, const struct relation *relation)
{
    for (size_t i = 0; i < text->modified_tables.count; i++) {
        if (strcmp(text->modified_tables.items[i], relation->name) == 0)
            return true;
    }
    return false;
}

/* A sealed key has no parent that the tenant may choose. */
static const char *unchanged_test(const struct parents *parents, const char *const *values)
{
    if (!parents->updates)
        return "false";
    struct analysis *analysis = text_of(parents)->analysis;
    const char **columns =
        arena_alloc(analysis->arena, parents->key->column_count, sizeof *columns);
    for (size_t i = 0; i < parents->key->column_count; i++)
        columns[i] = sql_printf(analysis, "%s.%s", filter_item_name(parents->write->target),
                                sql_name(analysis, parents->key->columns[i]->name));
    return matches(parents, columns, values);
}

/* The planner would compare a constant range with every tenant's statistics. */
static const char *const *behind_subqueries(const struct parents *parents,
                                            const char *const *values)
{
    struct analysis *analysis = text_of(parents)->analysis;
    const char **hidden = arena_alloc(analysis->arena, parents->key->column_count, sizeof *hidden);
    for (size_t i = 0; i < parents->key->column_count; i++)
        hidden[i] = sql_printf(analysis, "(SELECT %s)", values[i]);
    return hidden;
}

/* Under PERIOD the parents are all the rows that overlap, and the tenant's alone must cover it. */
static const char *period_test(const struct parents *parents, const char *const *values,
                               const char *stored)
{
    struct text *text = text_of(parents);
    size_t last = parents->key->column_count - 1;
    struct buf periods = {0};
    buf_printf(&periods, "(%s)", stored);
    for (size_t i = 0; i < parents->written.count; i++) {
        const char *alias = text_new_name(text, 'n');
        const char *const *columns = parents_columns_of(parents, alias);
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
 * The lock is the one that the constraint takes anyway. Without it the parent could be deleted, and
 * its key taken by another tenant, after the statement's snapshot. But a row that the statement has
 * changed cannot be locked, and within one table no order of writes avoids that.
 */
static const char *stored_test(const struct parents *parents, const char *const *values)
{
    struct write *write = parents->write;
    const struct foreign_key *key = parents->key;
    struct text *text = text_of(parents);
    struct analysis *analysis = text->analysis;
    if (!filter_applies(key->parent))
        return unchanged_test(parents, values);
    const char *alias = text_new_name(text, 'p');
    const char **columns = arena_alloc(analysis->arena, key->column_count, sizeof *columns);
    for (size_t i = 0; i < key->column_count; i++)
        columns[i] =
            sql_printf(analysis, "%s.%s", alias, sql_name(analysis, key->parent_columns[i]->name));
    const char *from = sql_printf(
        analysis, "FROM %s %s WHERE %s AND %s", filter_parent_name(analysis, key), alias,
        matches(parents, columns, key->has_period ? behind_subqueries(parents, values) : values),
        filter_for_alias(text, key->parent, alias));

    bool is_tree = key != write->relation->through && keys_points_into(key, write->relation);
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
        const char *alias = text_new_name(text_of(parents), 'n');
        buf_printf(&sql, " OR EXISTS (SELECT FROM %s WHERE %s)",
                   as_item(parents, parents->written.items[i], alias),
                   matches(parents, parents_columns_of(parents, alias), values));
    }
    return sql_take(text_of(parents)->analysis, &sql);
}

const char *parents_test(const struct parents *parents, const char *const *values)
{
    return sql_printf(text_of(parents)->analysis, "%s%s", null_tests(parents, values),
                      existence_test(parents, values));
}

/* EXCEPT, unlike a search for each row, is never planned to take quadratic time. */
const char *parents_test_all(const struct parents *parents, const char *query)
{
    struct analysis *analysis = text_of(parents)->analysis;
    for (size_t i = 0; i < parents->written.count; i++)
        query = sql_printf(analysis, "%s EXCEPT %s", query, parents->written.items[i]);
    const char *alias = text_new_name(text_of(parents), 'k');
    const char *const *values = parents_columns_of(parents, alias);
    /* Without OFFSET 0 the test would be made below a DISTINCT, for every row. */
    return sql_printf(analysis, "NOT EXISTS (SELECT FROM %s WHERE (%s%s) IS NOT TRUE)",
                      as_item(parents, sql_printf(analysis, "%s OFFSET 0", query), alias),
                      null_tests(parents, values), stored_test(parents, values));
}

/*
 * That row may be newer than the statement's snapshot, in which its parent's key may still be the
 * tenant's. Only a lock shows that it is so now.
 */
const char *parents_test_conflict(struct write *write)
{
    struct analysis *analysis = write->level->text->analysis;
    const struct foreign_key *key = write->relation->through;
    if (!key)
        return filter_for_item(write->target);
    struct parents parents = parents_of(write, key);
    const char **values = arena_alloc(analysis->arena, key->column_count, sizeof *values);
    for (size_t i = 0; i < key->column_count; i++)
        values[i] = sql_printf(analysis, "%s.%s", filter_item_name(write->target),
                               sql_name(analysis, key->columns[i]->name));
    const char *test = existence_test(&parents, values);
    /* By itself the test of a stored parent is also the filter, which verification looks for. */
    return parents.written.count
               ? sql_printf(analysis, "%s AND (%s)", filter_for_item(write->target), test)
               : test;
}
