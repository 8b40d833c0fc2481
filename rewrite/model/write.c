#include "rewrite/model/write.h"

#include <string.h>

#include "rewrite/text/sql.h"

bool same_column(const struct column *left, const struct column *right)
{
    return left && right && strcmp(left->name, right->name) == 0;
}

struct assigned_value *row_find(struct row row, const struct column *column)
{
    for (size_t i = 0; i < row.count; i++) {
        if (same_column(row.items[i].column, column))
            return &row.items[i];
    }
    return NULL;
}

const char *row_names(struct analysis *analysis, struct row row, size_t first)
{
    struct buf names = {0};
    for (size_t i = first; i < row.count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", sql_name(analysis, row.items[i].column->name));
    return sql_take(analysis, &names);
}

bool assigned_is_repeatable(const struct assigned_value *assigned)
{
    return assigned && !assigned->is_default && !assigned->is_partial &&
           value_is_repeatable(&assigned->value);
}

const struct column *assigned_destination(const struct assigned_value *assigned)
{
    return assigned->is_partial ? assigned->part : assigned->column;
}

/* A cast to a domain over varchar(n) cuts off what storing would reject. */
const char *column_input_type(struct analysis *analysis, const struct column *column)
{
    bool has_limit = false;
    const struct type *type = catalog_type_by_id(analysis->catalog, column->type);
    for (; type && type->kind == 'd'; type = catalog_type_by_id(analysis->catalog, type->base))
        has_limit |= type->base_typmod >= 0;
    /* An interval's fields decide how its text is read: for `interval year`, '3' is three years. */
    if (type && type->id == TYPE_INTERVAL && column->type_sql)
        return column->type_sql;
    return type && has_limit ? sql_type(analysis, type) : column->bare_type_sql;
}

void write_refuse_forbidden(const struct write *write, int32_t offset)
{
    unsigned allowed = ~write->relation->forbidden_writes;
    refusal_hint(refuse(write->text, offset, SQLSTATE_NOT_ALLOWED, "table-write",
                        "permission denied for table %s", write->relation->name),
                 "The policy allows only SELECT%s%s%s on it.",
                 allowed & EVENT_INSERT ? ", INSERT" : "", allowed & EVENT_UPDATE ? ", UPDATE" : "",
                 allowed & EVENT_DELETE ? ", DELETE" : "");
}
