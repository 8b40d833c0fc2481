/*
 * Guarantees that a key may point to a row which another write of the statement has written. It
 * assumes that the other write's rows are the tenant's, by its own filter and checks.
 *
 *     WITH c AS (INSERT INTO customers ... RETURNING id) INSERT INTO orders ... SELECT id FROM c
 *
 * A lookup in `customers` would refuse this: the writes of one statement cannot see each other's
 * new rows, nor lock a row that another has changed. So the child's write either reads the rows
 * that the parent's has returned, or ends before that begins.
 */
#include "rewrite/emit/writes_cte.h"

#include <assert.h>

#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes_values.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"
#include "rewrite/write/keys.h"

/*
 * `w AS (… RETURNING a)` becomes `_rfw1 (column1) AS (… RETURNING a), w AS (SELECT column1 AS a
 * FROM _rfw1)`. The write can then return more than the client sees.
 */
static void rename_query(struct write *write)
{
    struct text *text = write->text;
    struct analysis *analysis = text->analysis;
    const PgQuery__CommonTableExpr *node = write->level->defines->node;
    struct buf labelled = {0};
    for (size_t i = 0; i < write->returning.count; i++)
        buf_printf(&labelled, "%s column%zu AS %s", i ? "," : "", i + 1,
                   sql_name(analysis, write->returning.items[i].name));

    struct range name = {token_at(text, node->location), 0};
    name.end = token_find(text, name.first, TOKEN(AS));
    write->rows_name = text_new_name(text, 'w');
    edit_replace(text, name,
                 alias_with_columns(analysis, write->rows_name, write->returning.count));
    edit_wrap(text, (struct range){write->range.first - 1, write->range.end + 1}, "",
              sql_printf(analysis, ", %s AS (SELECT%s FROM %s)", sql_copy(text, name),
                         sql_take(analysis, &labelled), write->rows_name));
}

/* Returns the label that the value has in `rows_name`. */
static const char *return_also(struct write *write, const char *sql)
{
    struct text *text = write->text;
    assert(write->level->defines && !write->returning.open);
    if (!write->rows_name)
        rename_query(write);
    const char *label = text_new_name(text, 'c');
    edit_wrap(text, write->range, "",
              sql_printf(text->analysis, "%s %s AS %s", write->has_returning ? "," : " RETURNING",
                         sql, label));
    write->has_returning = true;
    return label;
}

/* An heir's row may have a key that is another tenant's in the table itself. */
static const char *return_column(struct write *write, const struct column *column)
{
    struct analysis *analysis = write->analysis;
    const char *table = filter_item_name(write->target);
    const char *sql = sql_printf(analysis, "%s.%s", table, sql_name(analysis, column->name));
    if (write->reaches_heirs)
        sql = sql_printf(analysis, "CASE WHEN %s.tableoid = '%u' THEN %s END", table,
                         write->relation->id, sql);
    return return_also(write, sql);
}

/* A deleted row counts too, since no one else can take its key until the transaction ends. */
const char *cte_written_parents(struct write *earlier, const struct foreign_key *key)
{
    AUTO_BUF struct buf labels = {0};
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&labels, "%s%s", i ? ", " : "", return_column(earlier, key->parent_columns[i]));
    /* EXCEPT would take a null for the parent of a null. */
    return sql_printf(earlier->analysis, "SELECT %s FROM %s WHERE ROW(%s) IS NOT NULL",
                      buf_text(&labels), earlier->rows_name, buf_text(&labels));
}

const char *cte_wait_for_children(const struct write *write)
{
    struct analysis *analysis = write->analysis;
    struct buf waits = {0};
    for (size_t i = 0; i < write->earlier.count; i++) {
        struct write *earlier = write->earlier.items[i];
        bool locks = false;
        for (size_t n = 0; n < earlier->locks_parents_of.count; n++)
            locks |= keys_points_into(earlier->locks_parents_of.items[n], write->relation);
        if (!locks)
            continue;
        const char *label = return_also(earlier, "true");
        buf_printf(&waits, "%s(SELECT pg_catalog.count(%s) FROM %s) IS NOT NULL",
                   waits.length ? " AND " : "", label, earlier->rows_name);
    }
    return waits.length ? sql_take(analysis, &waits) : NULL;
}
