/*
 * Guarantees that COPY reads through the filter and writes through the checks of INSERT. The rows
 * land in a staging table first (plan/staging.h), so the server alone parses them: a proxy that
 * read `\067` in a text row would have to know that it is tenant 7.
 */
#include "rewrite/emit/concealed.h"
#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes.h"
#include "rewrite/emit/writes_query.h"
#include "rewrite/emit/writes_values.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

void emit_copy_to(struct text *text, struct range table, const struct relation *relation,
                  const char *columns)
{
    struct analysis *analysis = text->analysis;
    const char *alias = text_new_name(text, 't');
    const char *filter = "";
    if (relation->ownership)
        filter = sql_printf(analysis, " WHERE %s",
                            filter_may_be_late(relation->ownership) && !relation->conceals_columns
                                ? filter_for_alias(text, relation, alias)
                                : filter_on_scan_of_alias(text, relation, alias, false));
    /* COPY BINARY t is an old spelling that only a table can have. */
    if (token_kind(text, table.first - 1) == TOKEN(BINARY)) {
        table.first--;
        edit_wrap(text, text->range, "", " BINARY");
    }
    const char *from =
        sql_printf(analysis, "ONLY %s %s%s", sql_relation(analysis, relation), alias, filter);
    if (relation->conceals_columns)
        from = sql_printf(analysis, "(SELECT %s FROM %s) %s",
                          shown_columns_sql(text, relation, alias), from, alias);
    edit_replace(text, table, sql_printf(analysis, "(SELECT %s FROM %s)", columns, from));
}

/* The condition sees the table's name, and the defaults of the columns that are not copied. */
static const char *staged_rows(struct write *write, struct row columns)
{
    struct analysis *analysis = write->analysis;
    const char *rows = sql_printf(analysis, HOLE "%c%u,0,0, AS %s", HOLE_STAGED_ROWS,
                                  write->relation->id, text_new_name(write->text, 't'));
    const char *names = row_names(analysis, columns, 0);
    if (!write->copy_condition.end)
        return sql_printf(analysis, "SELECT %s FROM %s", names, rows);

    const char *values = row_names(analysis, (struct row){columns.items, write->copied_count}, 0);
    for (size_t i = write->copied_count; i < columns.count; i++) {
        const struct column *column = columns.items[i].column;
        values =
            sql_printf(analysis, "%s, CAST(%s AS %s) AS %s", values, default_sql(write, column),
                       column->type_sql, sql_name(analysis, column->name));
    }
    return sql_printf(analysis, "SELECT %s FROM (SELECT %s FROM %s OFFSET 0) AS %s WHERE %s", names,
                      values, rows, sql_name(analysis, write->relation->name),
                      sql_edited(write->text, write->copy_condition));
}

struct steps emit_copy_from(struct write *write)
{
    struct analysis *analysis = write->analysis;
    struct text *text = write->text;
    const struct store *store = &write->stores.items[0];
    const char *staging =
        sql_printf(analysis, HOLE "%c%u,0,0,", HOLE_STAGING_TABLE, write->relation->id);
    if (token_kind(text, write->range.end) != '(')
        staging = sql_printf(
            analysis, "%s (%s)", staging,
            row_names(analysis, (struct row){store->columns.items, write->copied_count}, 0));
    edit_replace(text, write->range, staging);
    struct range copy = text->range;
    copy.end = write->copy_condition.end ? write->copy_condition.first - 1 : copy.end;

    struct wrapping wrapping = wrap_query(write, store);
    const char *insert = sql_printf(
        analysis, "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE %s%s%s",
        sql_relation(analysis, write->relation), row_names(analysis, store->checked.items[0], 0),
        wrapping.before, staged_rows(write, store->columns), wrapping.after);
    return (struct steps){{{STEP_MAIN, sql_edited(text, copy)}, {STEP_COUNTED, insert}}, 2};
}
