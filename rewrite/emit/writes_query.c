/*
 * Guarantees that each value of a query is computed once, and then checked and stored. It assumes
 * that the query has the store's columns, and has the server confirm that where it is not known.
 *
 * A check in the query's own select list would miss the second branch of
 *
 *     INSERT INTO orders (customer_id) SELECT 1 UNION SELECT 3
 */
#include "rewrite/emit/writes_query.h"

#include <assert.h>

#include "rewrite/emit/writes_checks.h"
#include "rewrite/emit/writes_do_nothing.h"
#include "rewrite/text/sql.h"

/* A list of names ignores surplus columns. A UNION does not, even one that is never run. */
static const char *confirming_width(struct analysis *analysis, const char *alias, size_t width)
{
    AUTO_BUF struct buf nulls = {0};
    for (size_t i = 0; i < width; i++)
        buf_add_text(&nulls, i ? ", NULL" : "NULL");
    return sql_printf(analysis, "%s WHERE true OR EXISTS (SELECT %s.* UNION ALL SELECT %s)", alias,
                      alias, buf_text(&nulls));
}

static struct wrapping wrap_checks(struct write *write, const struct store *store, bool is_open)
{
    struct analysis *analysis = write->analysis;
    struct row row = store->checked.items[0];
    const char *alias = text_new_name(write->text, 's');
    size_t width = 0;
    for (; width < row.count && !row.items[width].sql; width++)
        row.items[width].sql = sql_printf(analysis, "%s.column%zu", alias, width + 1);
    for (size_t i = width; i < row.count; i++) {
        if (row.items[i].is_default)
            row.items[i].sql = default_sql(write, row.items[i].column);
    }
    const char *named = alias_with_columns(analysis, alias, width);
    const char *ending = is_open ? confirming_width(analysis, alias, width) : alias;
    bool ahead = store->checks_ahead && !store->updates;
    emit_checks(write, store, store->updates ? NULL : alias, ahead ? alias : NULL);

    /* When the query gives no row, nulls are stored, and so have to be checked. */
    if (store->updates)
        return (struct wrapping){
            sql_printf(analysis, "(SELECT %s FROM (SELECT) %s LEFT JOIN (SELECT * FROM ",
                       row_values(analysis, (struct row){row.items, width}, 0),
                       text_new_name(write->text, 'f')),
            sql_printf(analysis, " %s OFFSET 0) AS %s ON true)", ending, named)};
    const char *values = row_values(analysis, row, 0);
    if (ahead)
        return (struct wrapping){
            sql_printf(analysis, "WITH %s AS MATERIALIZED (SELECT * FROM (", named),
            sql_printf(analysis, ") %s) SELECT %s FROM %s", ending, values, alias)};
    return (struct wrapping){sql_printf(analysis, "SELECT %s FROM (SELECT * FROM (", values),
                             sql_printf(analysis, ") %s OFFSET 0) AS %s", ending, named)};
}

struct wrapping wrap_query(struct write *write, const struct store *store)
{
    assert(store->is_checked_as_query && store->checked.count == 1);
    if (!write->arbiters.count)
        return wrap_checks(write, store, store->is_open);
    const char *alias = text_new_name(write->text, 's');
    struct wrapping screen = do_nothing_screen(write, store, alias);
    struct wrapping checks = wrap_checks(write, store, false);
    return (struct wrapping){
        sql_printf(write->analysis, "%s%s(", checks.before, screen.before),
        sql_printf(write->analysis, ") %s%s%s",
                   store->is_open ? confirming_width(write->analysis, alias, store->columns.count)
                                  : alias,
                   screen.after, checks.after)};
}
