#include "rewrite/emit/writes_values.h"

#include <assert.h>
#include <string.h>

#include "rewrite/emit/edits.h"

void assigned_surround(struct analysis *analysis, struct assigned_value *assigned,
                       const char *before, const char *after)
{
    assigned->before =
        sql_printf(analysis, "%s%s", before, assigned->before ? assigned->before : "");
    assigned->after = sql_printf(analysis, "%s%s", assigned->after ? assigned->after : "", after);
    assigned->value.type = assigned->column->type;
}

void assigned_give_type(struct analysis *analysis, struct assigned_value *assigned)
{
    const struct column *destination = assigned_destination(assigned);
    if (assigned->value.type == TYPE_UNKNOWN && destination)
        assigned_surround(
            analysis, assigned, "CAST(",
            sql_printf(analysis, " AS %s)", column_input_type(analysis, destination)));
}

const char *default_sql(struct write *write, const struct column *column)
{
    struct analysis *analysis = write->analysis;
    write->draws_identity |= column->identity == 'a';
    if (column->generated)
        return "NULL";
    return sql_printf(analysis, "CAST(%s AS %s)",
                      column == ownership_tenant_column(write->relation)
                          ? sql_tenants(analysis, write->relation)
                      : column->default_sql ? column->default_sql
                                            : "NULL",
                      column_input_type(analysis, column));
}

const char *failure_sql(const struct write *write, const char *marker, const char *name)
{
    struct analysis *analysis = write->analysis;
    const char *table = write->relation->name;
    const char *text =
        sql_printf(analysis, "%s%zu:%s%zu:%s", marker, strlen(table), table, strlen(name), name);
    /* concat() is only stable, so the planner does not fold the cast and fail ahead of time. */
    return sql_printf(analysis, "pg_catalog.concat(%s)::boolean", sql_literal(analysis, text));
}

const char *row_values(struct analysis *analysis, struct row row, size_t first)
{
    struct buf values = {0};
    for (size_t i = first; i < row.count; i++) {
        const struct assigned_value *assigned = &row.items[i];
        assert(assigned->sql);
        buf_printf(&values, "%s%s%s%s", i ? ", " : "", assigned->before ? assigned->before : "",
                   assigned->sql, assigned->before ? assigned->after : "");
    }
    return sql_take(analysis, &values);
}

void row_edit(struct text *text, struct row row)
{
    for (size_t i = 0, end = 1; i < row.count && row.items[i].range.end; i = end++) {
        struct assigned_value *assigned = &row.items[i];
        while (end < row.count && row.items[end].range.end == assigned->range.end)
            end++;
        if (assigned->sql)
            edit_replace(text, assigned->range,
                         row_values(text->analysis, (struct row){assigned, end - i}, 0));
        else if (assigned->before)
            edit_wrap(text, assigned->range, assigned->before, assigned->after);
    }
}

const char *alias_with_columns(struct analysis *analysis, const char *alias, size_t count)
{
    struct buf sql = {0};
    buf_add_text(&sql, alias);
    for (size_t i = 1; i <= count; i++)
        buf_printf(&sql, "%scolumn%zu%s", i > 1 ? ", " : " (", i, i == count ? ")" : "");
    return sql_take(analysis, &sql);
}
