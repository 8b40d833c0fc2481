/* The SET list of UPDATE, of ON CONFLICT DO UPDATE and of MERGE. */
#include "rewrite/sql/edits.h"
#include "rewrite/sql/expression.h"
#include "rewrite/sql/filter.h"
#include "rewrite/sql/insert.h"
#include "rewrite/sql/layout.h"

size_t assignments_end(const struct text *text, size_t first)
{
    size_t end = layout_expression_end(text, first);
    while (token_kind(text, end) == ',')
        end = layout_expression_end(text, end + 1);
    return end;
}

static struct cell cell_for(const struct write *write, const PgQuery__ResTarget *target)
{
    struct cell cell = {.column = relation_column(write->relation, target->name),
                        .is_partial = target->n_indirection};
    for (size_t i = 0; i < target->n_indirection; i++)
        clause_expression(write->level, target->indirection[i], LATE);
    if (!cell.column)
        refuse(write->level->text, target->location, "42703", "unknown-column",
               "column \"%s\" of relation \"%s\" does not exist", target->name,
               write->relation->name);
    return cell;
}

static void set_value(const struct write *write, struct cell *cell, const Node *node,
                      struct range range)
{
    cell->range = range;
    cell->is_default = NODE_IS(node, SET_TO_DEFAULT);
    cell->value = clause_expression(write->level, node, LATE);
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
    const struct write *write;
    Node *const *targets;
    size_t count;
};

/* Completes each key that `row` touches with the columns that the statement leaves alone. */
static void add_current_values(const struct assignments *all, struct row *row)
{
    const struct write *write = all->write;
    struct text *text = write->level->text;
    struct key_list keys = checks_keys(text->job, write->relation);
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
            const char *sql = job_printf(text->job, "%s.%s", filter_item_name(write->target),
                                         sql_name(text->job, column->name));
            LIST_ADD(text->job->arena, *row,
                     (struct cell){.column = column,
                                   .sql = sql,
                                   .is_current = true,
                                   .value = {.type = column->type,
                                             .reads = set_of(text->job, write->target)}});
        }
    }
}

/* SET (a, b) = (SELECT …) */
static void assign_from_query(const struct assignments *all, struct row row,
                              const PgQuery__SubLink *link)
{
    const struct write *write = all->write;
    struct text *text = write->level->text;
    size_t open = layout_sublink_open(text, link);
    text_mark_analysed(text, &link->base);
    struct query query =
        query_select(level_new(text, write->level), link->subselect->select_stmt, open);
    level_evaluates(write->level, &query.effect);
    bool checked = false;
    for (size_t i = 0; i < row.count; i++)
        checked |= checks_cover_column(text->job, write->relation, row.items[i].column);
    if (!checked)
        return;
    if (!query.columns.open && query.columns.count != row.count)
        refuse(text, link->location, SQLSTATE_SYNTAX, "syntax",
               "number of columns does not match number of values");
    add_current_values(all, &row);
    if (text->job->refused)
        return;
    struct wrapping wrapping = insert_wrap_query(write, &row, true);
    edit_wrap(text, (struct range){open, token_after(text, open)},
              job_printf(text->job, "(%s", wrapping.before),
              job_printf(text->job, "%s)", wrapping.after));
}

/* SET (a, b) = (x, y), or ROW(x, y) */
static void assign_from_row(const struct write *write, struct row group, const Node *source,
                            struct range range, struct row *row)
{
    struct text *text = write->level->text;
    bool is_row = NODE_IS(source, ROW_EXPR);
    bool plain = is_row && source->row_expr->n_args == group.count;
    bool checked = false;
    for (size_t i = 0; i < group.count; i++) {
        checked |= checks_cover_column(text->job, write->relation, group.items[i].column);
        plain = plain && !tree_is_star(source->row_expr->args[i]);
    }
    if (!plain) {
        clause_expression(write->level, source, LATE);
        if (checked)
            refusal_hint(refuse(text, token_offset(text, range.first), SQLSTATE_SYNTAX,
                                "unchecked-value",
                                "number of columns does not match number of values"),
                         "Write one value for each column, without *.");
        return;
    }
    size_t open = token_find(text, token_at(text, source->row_expr->location), '(');
    struct ranges ranges = layout_split_at_commas(text, layout_inside(text, open));
    for (size_t i = 0; i < group.count && i < ranges.count; i++) {
        set_value(write, &group.items[i], source->row_expr->args[i], ranges.items[i]);
        LIST_ADD(text->job->arena, *row, group.items[i]);
    }
    if (ranges.count != group.count)
        refuse_not_understood(text, "a row's values and tokens disagree");
}

/* A generated column changes with whatever it is computed from, unseen. */
static void refuse_generated(const struct write *write, size_t first)
{
    struct text *text = write->level->text;
    for (size_t i = 0; i < write->relation->column_count; i++) {
        const struct column *column = &write->relation->columns[i];
        if (column->generated && checks_cover_column(text->job, write->relation, column))
            refuse(text, token_offset(text, first), SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                   "column \"%s\" decides whose row this is, and cannot be checked because it is "
                   "generated",
                   column->name);
    }
}

void assignments_analyse(const struct write *write, Node *const *targets, size_t count,
                         size_t first)
{
    struct text *text = write->level->text;
    struct job *job = text->job;
    const struct assignments all = {write, targets, count};
    struct row row = {0};
    refuse_generated(write, first);
    for (size_t i = 0; i < count && !job->refused;) {
        const PgQuery__ResTarget *target = targets[i]->res_target;
        const PgQuery__MultiAssignRef *several =
            NODE_IS(target->val, MULTI_ASSIGN_REF) ? target->val->multi_assign_ref : NULL;
        struct row group = {0};
        for (size_t end = i + (several ? (size_t)several->ncolumns : 1); i < end && i < count; i++)
            LIST_ADD(job->arena, group, cell_for(write, targets[i]->res_target));
        if (job->refused || !group.count)
            return;
        if (!several) {
            set_value(write, &group.items[0], target->val, value_range(text, target));
            LIST_ADD(job->arena, row, group.items[0]);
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
    if (job->refused)
        return;
    const char *each_row = job_printf(job, "%s.tableoid", filter_item_name(write->target));
    checks_apply(write, (struct rows){.items = &row, .count = 1, .each_row = each_row});
    for (size_t i = 0; i < row.count; i++) {
        if (!row.items[i].is_current)
            cell_edit(text, &row.items[i]);
    }
}
