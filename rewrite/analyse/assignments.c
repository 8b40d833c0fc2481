/* Assigned values: a row in parentheses, and the SET list of UPDATE, an upsert or MERGE. */
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/write.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

static struct assigned_value assigned_analyse(struct level *level, const Node *node,
                                              struct range range)
{
    level->has_set_function = false;
    struct value value = clause_expression(level, node, LATE);
    return (struct assigned_value){.value = value,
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
                 (struct assigned_value){.value = column->value,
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
            LIST_ADD(text->analysis->arena, *row,
                     assigned_analyse(level, nodes[i], ranges.items[i]));
    }
    return known;
}

size_t assignments_end(const struct text *text, size_t first)
{
    size_t end = layout_expression_end(text, first);
    while (token_kind(text, end) == ',')
        end = layout_expression_end(text, end + 1);
    return end;
}

static struct range value_range(const struct text *text, const PgQuery__ResTarget *target)
{
    size_t first = token_find(text, token_at(text, target->location), '=') + 1;
    return (struct range){first, layout_expression_end(text, first)};
}

static void add_assignments(struct write *write, struct row *row, struct row columns,
                            struct row values)
{
    for (size_t i = 0; i < columns.count; i++) {
        values.items[i].column = columns.items[i].column;
        values.items[i].is_partial = columns.items[i].is_partial;
        LIST_ADD(write->analysis->arena, *row, values.items[i]);
    }
}

static bool check_width(const struct text *text, size_t columns, size_t values, int32_t offset)
{
    if (columns != values)
        refuse(text, offset, SQLSTATE_SYNTAX, "syntax",
               "number of columns does not match number of values");
    return columns == values;
}

/* SET (a, b) = (x, y) adds to `row`. Any other source is a store of its own. */
static void assign_several(struct write *write, struct store store, const Node *source,
                           struct row *row)
{
    struct text *text = write->text;
    store.source = SOURCE_OPAQUE;
    if (NODE_IS(source, SUB_LINK) &&
        source->sub_link->sub_link_type == PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK) {
        const PgQuery__SubLink *link = source->sub_link;
        size_t open = layout_sublink_open(text, link);
        text_mark_analysed(text, &link->base);
        struct query query =
            query_select(level_new(text, write->level), link->subselect->select_stmt, open);
        level_evaluates(write->level, &query.effect);
        if (!query.columns.open)
            check_width(text, store.columns.count, query.columns.count, link->location);
        store.source = SOURCE_QUERY;
        store.range = (struct range){open, token_after(text, open)};
        store.is_open = query.columns.open;
    } else if (NODE_IS(source, ROW_EXPR)) {
        const PgQuery__RowExpr *list = source->row_expr;
        size_t open = token_find(text, token_at(text, list->location), '(');
        struct row values = {0};
        if (row_analyse(write->level, list->args, list->n_args, open, &values) &&
            check_width(text, store.columns.count, values.count, list->location)) {
            add_assignments(write, row, store.columns, values);
            return;
        }
    } else {
        clause_expression(write->level, source, LATE);
    }
    LIST_ADD(write->analysis->arena, write->stores, store);
}

static struct assigned_value analyse_target(struct write *write, const PgQuery__ResTarget *target)
{
    const struct column *column =
        write_find_column(write->text, write->relation, target->name, target->location);
    for (size_t i = 0; i < target->n_indirection; i++)
        clause_expression(write->level, target->indirection[i], LATE);
    return (struct assigned_value){.column = column, .is_partial = target->n_indirection};
}

void assignments_analyse(struct write *write, Node *const *targets, size_t count, size_t first)
{
    struct analysis *analysis = write->analysis;
    struct store list = {
        .updates = true, .range = range_at(first), .names = targets, .name_count = count};
    struct row row = {0};
    for (size_t i = 0; i < count;) {
        const PgQuery__ResTarget *target = targets[i]->res_target;
        const PgQuery__MultiAssignRef *several =
            NODE_IS(target->val, MULTI_ASSIGN_REF) ? target->val->multi_assign_ref : NULL;
        struct store part = list;
        part.range = value_range(write->text, target);
        for (size_t end = i + (several ? (size_t)several->ncolumns : 1); i < end && i < count; i++)
            LIST_ADD(analysis->arena, part.columns, analyse_target(write, targets[i]->res_target));
        if (analysis->refused || !part.columns.count)
            return;
        if (several) {
            assign_several(write, part, several->source, &row);
        } else {
            struct assigned_value value = assigned_analyse(write->level, target->val, part.range);
            add_assignments(write, &row, part.columns, (struct row){&value, 1});
        }
    }
    LIST_ADD(analysis->arena, list.values, row);
    LIST_ADD(analysis->arena, write->stores, list);
}
