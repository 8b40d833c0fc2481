#include "rewrite/write/wrapping.h"

#include "rewrite/text/sql.h"
#include "rewrite/write/do_nothing.h"
#include "rewrite/write/parents.h"

/* The query, under names of our own. */
struct source {
    const char *alias;
    const char *with_columns;
    size_t width;
    const char *ending; /* of `SELECT * FROM (query)` */
};

static struct source name_columns(struct text *text, struct row row, bool open)
{
    struct analysis *analysis = text->analysis;
    struct source source = {.alias = text_new_name(text, 's')};
    struct buf names = {0};
    struct buf nulls = {0};
    for (size_t i = 0; i < row.count && !row.items[i].is_current; i++, source.width++) {
        buf_printf(&names, "%scolumn%zu", i ? ", " : " (", i + 1);
        buf_add_text(&nulls, i ? ", NULL" : "NULL");
        row.items[i].sql = sql_printf(analysis, "%s.column%zu", source.alias, i + 1);
    }
    buf_add_text(&names, names.length ? ")" : "");
    source.with_columns = sql_printf(analysis, "%s%s", source.alias, sql_take(analysis, &names));

    /* A list of names ignores surplus columns. A UNION does not, even one that is never run. */
    const char *as_wide = sql_take(analysis, &nulls);
    source.ending =
        open ? sql_printf(analysis, "%s WHERE true OR EXISTS (SELECT %s.* UNION ALL SELECT %s)",
                          source.alias, source.alias, as_wide)
             : source.alias;
    return source;
}

/*
 * Whether to check all the rows before the first is stored. That looks each parent up once, and
 * does so before a trigger can change it, after which it could not be locked.
 */
static bool checks_ahead(const struct write *write)
{
    bool ahead = false;
    for (size_t i = 0; i < write->keys.checked.count; i++) {
        const struct foreign_key *key = write->keys.checked.items[i];
        ahead |= !write->target || write->keys.may_intercept_rows ||
                 parents_include_own_rows(write, key) || siblings_write_parents(write, key);
    }
    return ahead;
}

static struct wrapping check_new_rows(struct write *write, struct row *row, bool open)
{
    struct analysis *analysis = write->level->text->analysis;
    struct source source = name_columns(write->level->text, *row, open);
    bool ahead = checks_ahead(write);
    checks_add_omitted(write, row);
    checks_apply(write, (struct rows){.items = row,
                                      .count = 1,
                                      .source = ahead ? source.alias : NULL,
                                      .each_row = source.alias});
    const char *values = row_values(analysis, *row, 0);
    if (ahead)
        return (struct wrapping){
            sql_printf(analysis, "WITH %s AS MATERIALIZED (SELECT * FROM (", source.with_columns),
            sql_printf(analysis, ") %s) SELECT %s FROM %s", source.ending, values, source.alias)};
    /* OFFSET 0 has each value computed once. */
    return (struct wrapping){
        sql_printf(analysis, "SELECT %s FROM (SELECT * FROM (", values),
        sql_printf(analysis, ") %s OFFSET 0) AS %s", source.ending, source.with_columns)};
}

struct wrapping wrapping_for_insert(struct write *write, struct row *row, bool open)
{
    if (!write->arbiters.count)
        return check_new_rows(write, row, open);
    struct analysis *analysis = write->level->text->analysis;
    struct source source = name_columns(write->level->text, *row, open);
    struct wrapping screen = do_nothing_screen(write, row, source.alias);
    struct wrapping checks = check_new_rows(write, row, false);
    return (struct wrapping){
        sql_printf(analysis, "%s%s(SELECT * FROM (", checks.before, screen.before),
        sql_printf(analysis, ") %s OFFSET 0) AS %s%s%s", source.ending, source.with_columns,
                   screen.after, checks.after)};
}

struct wrapping wrapping_for_update(struct write *write, struct row row, bool open)
{
    struct text *text = write->level->text;
    struct analysis *analysis = text->analysis;
    struct source source = name_columns(text, row, open);
    checks_apply(write, (struct rows){.items = &row, .count = 1, .updates = true});
    row.count = source.width;
    /* When the query gives no row, nulls are stored, and so have to be checked. */
    return (struct wrapping){
        sql_printf(analysis, "(SELECT %s FROM (SELECT) %s LEFT JOIN (SELECT * FROM ",
                   row_values(analysis, row, 0), text_new_name(text, 'f')),
        sql_printf(analysis, " %s OFFSET 0) AS %s ON true)", source.ending, source.with_columns)};
}
