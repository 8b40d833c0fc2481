/* The SET list of UPDATE, of ON CONFLICT DO UPDATE and of MERGE. */
#include "rewrite/analyse/expression.h"
#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/write/effects.h"
#include "rewrite/write/wrapping.h"

size_t assignments_end(const struct text *text, size_t first)
{
    size_t end = layout_expression_end(text, first);
    while (token_kind(text, end) == ',')
        end = layout_expression_end(text, end + 1);
    return end;
}

static struct cell cell_for(const struct write *write, const PgQuery__ResTarget *target)
{
    struct text *text = write->level->text;
    struct cell cell = {.column =
                            cell_find_column(text, write->relation, target->name, target->location),
                        .is_partial = target->n_indirection};
    if (cell.column)
        effects_check(write, EVENT_UPDATE, cell.column);
    for (size_t i = 0; i < target->n_indirection; i++)
        clause_expression(write->level, target->indirection[i], LATE);
    for (size_t i = 0; i < write->keys.out_of_sight.count; i++) {
        if (keys_has_column(write->keys.out_of_sight.items[i], cell.column))
            refusal_hint(refuse(text, target->location, SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                                "column \"%s\" is part of a key that only an inheritance child has",
                                target->name),
                         "Update that child by its own name, and this table with ONLY.");
    }
    return cell;
}

static void add_assignment(struct analysis *analysis, struct row *row, struct cell target,
                           struct cell value)
{
    value.column = target.column;
    value.is_partial = target.is_partial;
    LIST_ADD(analysis->arena, *row, value);
}

static bool has_checked_column(const struct write *write, struct row row)
{
    for (size_t i = 0; i < row.count; i++) {
        if (keys_cover_column(write->level->text->analysis, &write->keys, row.items[i].column))
            return true;
    }
    return false;
}

static struct range value_range(const struct text *text, const PgQuery__ResTarget *target)
{
    size_t first = token_find(text, token_at(text, target->location), '=') + 1;
    return (struct range){first, layout_expression_end(text, first)};
}

static bool is_assigned(Node *const *targets, size_t count, const struct relation *relation,
                        const struct column *column)
{
    for (size_t i = 0; i < count; i++) {
        if (relation_column(relation, targets[i]->res_target->name) == column)
            return true;
    }
    return false;
}

struct assignments {
    struct write *write;
    Node *const *targets;
    size_t count;
};

/* Completes each key that `row` touches with the columns that the statement leaves alone. */
static void add_current_values(const struct assignments *all, struct row *row)
{
    const struct write *write = all->write;
    struct text *text = write->level->text;
    struct key_list keys = write->keys.checked;
    struct row assigned = *row;
    for (size_t i = 0; i < keys.count; i++) {
        const struct foreign_key *key = keys.items[i];
        bool touched = false;
        for (size_t n = 0; n < key->column_count; n++)
            touched |= row_find(assigned, key->columns[n]) != NULL;
        for (size_t n = 0; touched && n < key->column_count; n++) {
            const struct column *column = relation_column(write->relation, key->columns[n]->name);
            if (row_find(*row, column))
                continue;
            if (is_assigned(all->targets, all->count, write->relation, column))
                refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                                    "the columns of foreign key \"%s\" must be assigned together",
                                    key->name),
                             "Put them all in one SET (a, b) = (SELECT ...).");
            const char *sql = sql_printf(text->analysis, "%s.%s", filter_item_name(write->target),
                                         sql_name(text->analysis, column->name));
            LIST_ADD(text->analysis->arena, *row,
                     (struct cell){.column = column,
                                   .sql = sql,
                                   .is_current = true,
                                   .value = {.type = column->type,
                                             .reads = set_of(text->analysis, write->target)}});
        }
    }
}

/* SET (a, b) = (SELECT …) */
static void assign_from_query(const struct assignments *all, struct row row,
                              const PgQuery__SubLink *link)
{
    struct write *write = all->write;
    struct text *text = write->level->text;
    size_t open = layout_sublink_open(text, link);
    text_mark_analysed(text, &link->base);
    struct query query =
        query_select(level_new(text, write->level), link->subselect->select_stmt, open);
    level_evaluates(write->level, &query.effect);
    if (!has_checked_column(write, row))
        return;
    if (!query.columns.open && query.columns.count != row.count)
        refuse(text, link->location, SQLSTATE_SYNTAX, "syntax",
               "number of columns does not match number of values");
    add_current_values(all, &row);
    if (text->analysis->refused)
        return;
    struct wrapping wrapping = wrapping_for_update(write, row, query.columns.open);
    edit_wrap(text, (struct range){open, token_after(text, open)}, wrapping.before, wrapping.after);
}

/* SET (a, b) = (x, y), or ROW(x, y) */
static void assign_from_row(const struct write *write, struct row group, const Node *source,
                            struct range range, struct row *row)
{
    struct text *text = write->level->text;
    struct row values = {0};
    bool known = false;
    if (NODE_IS(source, ROW_EXPR)) {
        const PgQuery__RowExpr *list = source->row_expr;
        known = row_analyse(write->level, list->args, list->n_args,
                            token_find(text, token_at(text, list->location), '('), &values);
    } else {
        clause_expression(write->level, source, LATE);
    }
    if (known && values.count == group.count) {
        for (size_t i = 0; i < group.count; i++)
            add_assignment(text->analysis, row, group.items[i], values.items[i]);
    } else if (known) {
        refuse(text, source->row_expr->location, SQLSTATE_SYNTAX, "syntax",
               "number of columns does not match number of values");
    } else if (has_checked_column(write, group)) {
        refusal_hint(refuse(text, token_offset(text, range.first), SQLSTATE_NOT_SUPPORTED,
                            "unchecked-value", "the values of this row cannot be checked"),
                     "Write ROW() with one value for each column, or a sub-SELECT.");
    }
}

/* A generated column changes with whatever it is computed from, unseen. */
static void refuse_generated(const struct write *write, size_t first)
{
    struct text *text = write->level->text;
    for (size_t i = 0; i < write->relation->column_count; i++) {
        const struct column *column = &write->relation->columns[i];
        if (column->generated && keys_cover_column(text->analysis, &write->keys, column))
            refuse(text, token_offset(text, first), SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                   "column \"%s\" decides whose row this is, and cannot be checked because it is "
                   "generated",
                   column->name);
    }
}

void assignments_analyse(struct write *write, Node *const *targets, size_t count, size_t first)
{
    struct text *text = write->level->text;
    struct analysis *analysis = text->analysis;
    const struct assignments all = {write, targets, count};
    struct row row = {0};
    refuse_generated(write, first);
    for (size_t i = 0; i < count && !analysis->refused;) {
        const PgQuery__ResTarget *target = targets[i]->res_target;
        const PgQuery__MultiAssignRef *several =
            NODE_IS(target->val, MULTI_ASSIGN_REF) ? target->val->multi_assign_ref : NULL;
        struct row group = {0};
        for (size_t end = i + (several ? (size_t)several->ncolumns : 1); i < end && i < count; i++)
            LIST_ADD(analysis->arena, group, cell_for(write, targets[i]->res_target));
        if (analysis->refused || !group.count)
            return;
        if (!several) {
            add_assignment(analysis, &row, group.items[0],
                           cell_analyse(write->level, target->val, value_range(text, target)));
        } else if (NODE_IS(several->source, SUB_LINK) &&
                   several->source->sub_link->sub_link_type ==
                       PG_QUERY__SUB_LINK_TYPE__EXPR_SUBLINK) {
            assign_from_query(&all, group, several->source->sub_link);
        } else {
            assign_from_row(write, group, several->source, value_range(text, target), &row);
        }
    }
    /* The server reports a column that is assigned twice, so only the first needs its check. */
    add_current_values(&all, &row);
    if (analysis->refused)
        return;
    const char *each_row = sql_printf(analysis, "%s.tableoid", filter_item_name(write->target));
    checks_apply(write,
                 (struct rows){.items = &row, .count = 1, .updates = true, .each_row = each_row});
    row_edit(text, row);
}
