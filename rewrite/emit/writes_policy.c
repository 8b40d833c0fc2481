/*
 * The tests of the keys that the policy makes. Guarantees that a stored row meets its table's
 * conditions, and adopts no orphans. It assumes values that are cast as their columns store them.
 *
 * A lookup of orphans reads the statement's snapshot, which no lock can bring up to date. After
 *
 *     BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;
 *
 * a client could wait until another tenant has made project 5 and deleted it, and then take its
 * key. So a key that the client chooses needs a snapshot that is no older than its statement.
 */
#include "rewrite/emit/writes_policy.h"

#include "policy/implied_keys.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/sql.h"

/* The values get their columns' names and collations, as the conditions expect. */
static const char *meets_conditions(const struct parents *parents, const char *const *values)
{
    struct write *write = parents->write;
    const char *alias = text_new_name(write->text, 'n');
    AUTO_BUF struct buf row = {0};
    for (size_t i = 0; i < parents->key->column_count; i++) {
        const struct column *column = parents->key->columns[i];
        buf_printf(&row, "%s%s%s%s AS %s", i ? ", " : "", values[i],
                   column->collation_sql ? " COLLATE " : "",
                   column->collation_sql ? column->collation_sql : "",
                   sql_name(write->analysis, column->name));
    }
    return sql_printf(write->analysis, "EXISTS (SELECT FROM (SELECT %s) AS %s WHERE %s)",
                      buf_text(&row), alias,
                      filter_for_stored_row(write->text, write->relation, alias));
}

static const char *is_unheld(const struct parents *parents, const struct key_test *test,
                             const char *const *values)
{
    struct text *text = parents->write->text;
    struct analysis *analysis = text->analysis;
    struct dialect dialect = filter_dialect(text);
    if (!test->has_default && key_has_unseen_holders(parents->key))
        return "false";
    struct buf sql = {0};
    for (size_t i = 0; i < parents->key->holders.count; i++) {
        const struct foreign_key *holder = parents->key->holders.items[i];
        const char *alias = text_new_name(text, 'p');
        const char *lookup =
            sql_printf(analysis, "SELECT FROM %s %s WHERE %s", filter_parent_name(text, holder),
                       alias, predicate_key_match(&dialect, holder, alias, values));
        buf_printf(&sql, "%sNOT EXISTS (%s)", i ? " AND " : "", lookup);
    }
    if (!test->has_default)
        buf_add_text(&sql, " AND pg_catalog.starts_with("
                           "pg_catalog.current_setting('transaction_isolation'), 'read')");
    return sql_take(analysis, &sql);
}

const char *policy_key_test(const struct parents *parents, const struct key_test *test,
                            const char *const *values)
{
    if (parents->key->role == KEY_CONDITIONS)
        return meets_conditions(parents, values);
    /* A value that a visible row has is left to the unique index, as on a private copy. */
    const char *points = parents_test(parents, values);
    return parents->key->role == KEY_UNHELD ? sql_printf(parents->write->analysis, "%s OR %s",
                                                         points, is_unheld(parents, test, values))
                                            : points;
}

const char *policy_key_failure(const struct parents *parents)
{
    const struct foreign_key *key = parents->key;
    return failure_sql(parents->write,
                       key->role == KEY_CONDITIONS ? MARKER_CONDITIONS
                       : key->role == KEY_UNHELD   ? MARKER_HELD_KEY
                                                   : MARKER_FOREIGN_KEY,
                       key->name);
}
