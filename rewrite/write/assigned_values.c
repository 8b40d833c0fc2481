#include "rewrite/write/assigned_values.h"

#include "rewrite/analyse/expression.h"
#include "rewrite/emit/edits.h"
#include "rewrite/text/layout.h"
#include "rewrite/write/keys.h"

struct cell cell_analyse(struct level *level, const Node *node, struct range range)
{
    level->has_set_function = false;
    struct value value = clause_expression(level, node, LATE);
    return (struct cell){.value = value,
                         .range = range,
                         .is_default = NODE_IS(node, SET_TO_DEFAULT),
                         .gives_set = level->has_set_function};
}

/* `t.*` is spelled out, so that each of its columns can have a check. */
static bool add_star(struct level *level, const Node *star, struct range range, struct row *row)
{
    struct analysis *analysis = level->text->analysis;
    struct outputs columns = {0};
    expression_expand_star(level, star, &columns);
    bool known = NODE_IS(star, COLUMN_REF) && star->column_ref->n_fields == 2 && columns.count &&
                 !columns.open;
    for (size_t i = 0; i < columns.count; i++) {
        const struct output *column = &columns.items[i];
        clause_evaluates(level, &column->value, LATE);
        known = known && outputs_find(columns, column->name);
        if (!known)
            continue;
        const char *table = sql_name(analysis, tree_string(star->column_ref->fields[0]));
        LIST_ADD(analysis->arena, *row,
                 (struct cell){.value = column->value,
                               .range = range,
                               .sql = sql_printf(analysis, "%s.%s", table,
                                                 sql_name(analysis, column->name))});
    }
    return known;
}

bool row_analyse(struct level *level, Node *const *nodes, size_t count, size_t open,
                 struct row *row)
{
    struct text *text = level->text;
    struct ranges ranges = layout_split_at_commas(text, layout_inside(text, open));
    bool known = true;
    if (count && ranges.count != count)
        refuse_not_understood(text, "a row's values and tokens disagree");
    for (size_t i = 0; i < count && !text->analysis->refused; i++) {
        if (tree_is_star(nodes[i]))
            known &= add_star(level, nodes[i], ranges.items[i], row);
        else
            LIST_ADD(text->analysis->arena, *row, cell_analyse(level, nodes[i], ranges.items[i]));
    }
    return known;
}

/* A column that is newer than the snapshot may have a key that is, too. */
const struct column *cell_find_column(const struct text *text, const struct relation *relation,
                                      const char *name, int32_t offset)
{
    const struct column *column = relation_column(relation, name);
    if (!column)
        refuse(text, offset, "42703", "unknown-column",
               "column \"%s\" of relation \"%s\" does not exist", name, relation->name);
    return column;
}

struct cell *row_find(struct row row, const struct column *column)
{
    for (size_t i = 0; i < row.count; i++) {
        if (keys_same_column(row.items[i].column, column))
            return &row.items[i];
    }
    return NULL;
}

void cell_surround(struct analysis *analysis, struct cell *cell, const char *before,
                   const char *after)
{
    cell->before = sql_printf(analysis, "%s%s", before, cell->before ? cell->before : "");
    cell->after = sql_printf(analysis, "%s%s", cell->after ? cell->after : "", after);
    cell->value.type = cell->column->type;
}

/* A cast to a domain over varchar(n) cuts off what storing would reject. */
const char *cell_input_type(struct analysis *analysis, const struct column *column)
{
    bool has_limit = false;
    const struct type *type = catalog_type_by_id(analysis->catalog, column->type);
    for (; type && type->kind == 'd'; type = catalog_type_by_id(analysis->catalog, type->base))
        has_limit |= type->base_typmod >= 0;
    if (!type || !has_limit)
        return column->bare_type_sql;
    return sql_printf(analysis, "%s.%s", sql_name(analysis, type->schema),
                      sql_name(analysis, type->name));
}

void cell_give_type(struct analysis *analysis, struct cell *cell)
{
    if (cell->value.type == TYPE_UNKNOWN && !cell->is_partial)
        cell_surround(analysis, cell, "CAST(",
                      sql_printf(analysis, " AS %s)", cell_input_type(analysis, cell->column)));
}

const char *row_names(struct analysis *analysis, struct row row, size_t first)
{
    struct buf names = {0};
    for (size_t i = first; i < row.count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", sql_name(analysis, row.items[i].column->name));
    return sql_take(analysis, &names);
}

const char *row_values(struct analysis *analysis, struct row row, size_t first)
{
    struct buf values = {0};
    for (size_t i = first; i < row.count; i++) {
        const struct cell *cell = &row.items[i];
        buf_printf(&values, "%s%s%s%s", i ? ", " : "", cell->before ? cell->before : "", cell->sql,
                   cell->before ? cell->after : "");
    }
    return sql_take(analysis, &values);
}

void row_edit(struct text *text, struct row row)
{
    for (size_t i = 0, end = 1; i < row.count && row.items[i].range.end; i = end++) {
        struct cell *cell = &row.items[i];
        while (end < row.count && row.items[end].range.end == cell->range.end)
            end++;
        if (cell->sql)
            edit_replace(text, cell->range,
                         row_values(text->analysis, (struct row){cell, end - i}, 0));
        else if (cell->before)
            edit_wrap(text, cell->range, cell->before, cell->after);
    }
}
