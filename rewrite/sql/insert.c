/* The rows of an INSERT: fills in the tenant column and puts the checks on the rest. */
#include "rewrite/sql/insert.h"
#include "rewrite/sql/checks.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/expression.h"
#include "rewrite/sql/layout.h"

struct insert {
    const struct write *write;
    const struct insertion *insertion;
    struct text *text;
    struct job *job;
    struct range source; /* VALUES …, SELECT … or DEFAULT VALUES */
};

/* Cells, as yet without values, for the columns that the statement names or implies. */
static struct row columns_of(const struct insert *insert, size_t implied_count)
{
    const struct insertion *insertion = insert->insertion;
    const struct relation *relation = insert->write->relation;
    struct row row = {0};
    for (size_t i = 0; i < insertion->column_count; i++) {
        const PgQuery__ResTarget *target = insertion->columns[i]->res_target;
        LIST_ADD(insert->job->arena, row,
                 (struct cell){.column = relation_column(relation, target->name),
                               .is_partial = target->n_indirection});
    }
    for (size_t i = 0; !insertion->column_count && i < implied_count && i < relation->column_count;
         i++)
        LIST_ADD(insert->job->arena, row, (struct cell){.column = &relation->columns[i]});
    return row;
}

/* Values added after a wrong number of them would land in the wrong columns. */
static bool check_width(const struct insert *insert, size_t values, size_t columns,
                        int32_t surplus_offset)
{
    if (values > columns)
        refuse(insert->text, surplus_offset, SQLSTATE_SYNTAX, "syntax",
               "INSERT has more expressions than target columns");
    else if (values < columns)
        refuse(insert->text,
               insert->insertion->column_count
                   ? insert->insertion->columns[values]->res_target->location
                   : surplus_offset,
               SQLSTATE_SYNTAX, "syntax", "INSERT has more target columns than expressions");
    return values == columns;
}

const char *insert_column_list(struct job *job, struct row row, size_t first)
{
    struct buf names = {0};
    for (size_t i = first; i < row.count; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", sql_name(job, row.items[i].column->name));
    return job_take(job, &names);
}

/* Names the columns that the checks added to the `given` ones. */
static void edit_column_list(const struct insert *insert, struct row row, size_t given)
{
    struct range all = insert->insertion->range;
    if (row.count == given)
        return;
    if (insert->insertion->column_count)
        edit_wrap(insert->text, layout_inside(insert->text, all.first), "",
                  insert_column_list(insert->job, row, given));
    else
        edit_wrap(insert->text, all,
                  job_printf(insert->job, "(%s) ", insert_column_list(insert->job, row, 0)), "");
}

static const char *value_list(struct job *job, struct row row, size_t first)
{
    struct buf values = {0};
    for (size_t i = first; i < row.count; i++)
        buf_printf(&values, "%s%s", i ? ", " : "", cell_sql(job, &row.items[i]));
    return job_take(job, &values);
}

static struct row analyse_row(const struct insert *insert, Node *const *nodes, size_t count,
                              size_t open, size_t width)
{
    struct text *text = insert->text;
    struct row row = columns_of(insert, width);
    struct ranges ranges = layout_split_at_commas(text, layout_inside(text, open));
    if (ranges.count != count)
        refuse_not_understood(text, "a row's values and tokens disagree");
    for (size_t i = 0; i < count; i++) {
        if (tree_is_star(nodes[i]))
            refusal_hint(refuse(text, token_offset(text, open), SQLSTATE_NOT_SUPPORTED,
                                "unchecked-value", "* is not supported in the VALUES of an INSERT"),
                         "Name each column, or use INSERT ... SELECT.");
    }
    if (insert->job->refused)
        return row;
    if (count != width)
        refuse(text, token_offset(text, open + 1), SQLSTATE_SYNTAX, "syntax",
               "VALUES lists must all be the same length");
    if (!check_width(insert, count, row.count,
                     token_offset(text, ranges.items[count > row.count ? row.count : 0].first)))
        return row;
    for (size_t i = 0; i < count; i++) {
        row.items[i].range = ranges.items[i];
        row.items[i].is_default = NODE_IS(nodes[i], SET_TO_DEFAULT);
        row.items[i].value = clause_expression(insert->write->level, nodes[i], LATE);
    }
    checks_add_omitted(insert->write, &row);
    return row;
}

static void insert_values(const struct insert *insert)
{
    const struct insertion *insertion = insert->insertion;
    struct text *text = insert->text;
    size_t count = insertion->select ? insertion->select->n_values_lists : 1;
    struct rows rows = {.items = arena_alloc(insert->job->arena, count, sizeof(struct row)),
                        .count = count};
    size_t open = insert->source.first;
    while (token_kind(text, open) == '(')
        open++;
    open++;

    size_t width = insertion->select ? insertion->select->values_lists[0]->list->n_items
                                     : insertion->value_count;
    for (size_t i = 0; i < count && !insert->job->refused;
         i++, open = token_after(text, open) + 1) {
        const PgQuery__List *list =
            insertion->select ? insertion->select->values_lists[i]->list : NULL;
        rows.items[i] = analyse_row(insert, list ? list->items : insertion->values,
                                    list ? list->n_items : width, open, width);
    }
    if (insert->job->refused)
        return;
    checks_apply(insert->write, rows);
    for (size_t i = 0; i < count; i++) {
        struct row row = rows.items[i];
        for (size_t n = 0; n < width; n++)
            cell_edit(text, &row.items[n]);
        if (row.count > width)
            edit_wrap(text, row.items[width - 1].range, "", value_list(insert->job, row, width));
    }
    edit_column_list(insert, rows.items[0], width);
}

static void insert_defaults(const struct insert *insert)
{
    struct row row = {0};
    checks_add_omitted(insert->write, &row);
    checks_apply(insert->write, (struct rows){.items = &row, .count = 1});
    if (row.count)
        edit_replace(insert->text, insert->source,
                     job_printf(insert->job, "(%s) VALUES (%s)",
                                insert_column_list(insert->job, row, 0),
                                value_list(insert->job, row, 0)));
}

struct wrapping insert_wrap_query(const struct write *write, struct row *row, bool updates)
{
    struct text *text = write->level->text;
    struct job *job = text->job;
    const char *alias = text_new_name(text, 's');
    struct buf names = {0};
    for (size_t i = 0; i < row->count; i++) {
        if (row->items[i].is_current)
            continue;
        buf_printf(&names, "%scolumn%zu", i ? ", " : " (", i + 1);
        row->items[i].sql = job_printf(job, "%s.column%zu", alias, i + 1);
    }
    buf_add_text(&names, names.length ? ")" : "");
    const char *source = job_printf(job, "%s%s", alias, job_take(job, &names));
    if (!updates)
        checks_add_omitted(write, row);
    checks_apply(write,
                 (struct rows){.items = row, .count = 1, .source = alias, .each_row = alias});
    while (row->count && row->items[row->count - 1].is_current)
        row->count--;
    const char *values = value_list(job, *row, 0);

    if (checks_need_own_rows(write))
        return (struct wrapping){job_printf(job, "WITH %s AS MATERIALIZED (", source),
                                 job_printf(job, ") SELECT %s FROM %s", values, alias)};
    /* OFFSET 0 has each value computed once. With no row at all, an UPDATE stores nulls. */
    const char *one_row =
        updates ? job_printf(job, "(SELECT) %s LEFT JOIN ", text_new_name(text, 'f')) : "";
    return (struct wrapping){
        job_printf(job, "SELECT %s FROM %s(SELECT * FROM (", values, one_row),
        job_printf(job, ") %s OFFSET 0) AS %s%s", alias, source, updates ? " ON true" : "")};
}

/* The tokens of a select list's item without its label. */
static struct range without_label(const struct text *text, struct range range,
                                  const PgQuery__ResTarget *target)
{
    if (*target->name)
        range.end -= 1 + (token_kind(text, range.end - 2) == TOKEN(AS));
    return range;
}

/* INSERT gives an untyped literal or parameter its column's type; a subquery would make it text. */
static void type_select_list(const struct insert *insert, const struct query *query, struct row row)
{
    const PgQuery__SelectStmt *select = insert->insertion->select;
    struct text *text = insert->text;
    if (!select->n_target_list || token_kind(text, query->first_token) != TOKEN(SELECT))
        return;
    size_t first = token_at(text, select->target_list[0]->res_target->location);
    struct ranges ranges =
        layout_split_at_commas(text, (struct range){first, layout_select_list_end(text, first)});
    size_t position = 0;
    for (size_t i = 0; i < select->n_target_list && i < ranges.count; i++) {
        const PgQuery__ResTarget *target = select->target_list[i]->res_target;
        if (!NODE_IS(target->val, A_CONST) && !NODE_IS(target->val, PARAM_REF))
            continue;
        if (NODE_IS(target->val, A_CONST) && !tree_string_literal(target->val) &&
            !target->val->a_const->isnull)
            continue;
        /* Stars hide positions, but the untyped outputs come in the order of the untyped items. */
        while (position < query->columns.count &&
               query->columns.items[position].value.type != TYPE_UNKNOWN)
            position++;
        if (query->columns.open)
            position = row.count - (select->n_target_list - i);
        const struct cell *cell = position < row.count ? &row.items[position] : NULL;
        position++;
        if (cell && cell->column && !cell->is_partial)
            edit_wrap(text, without_label(text, ranges.items[i], target), "CAST(",
                      job_printf(insert->job, " AS %s)", cell->column->bare_type_sql));
    }
}

static void insert_select(const struct insert *insert)
{
    struct text *text = insert->text;
    struct level *level = insert->write->level;
    struct query query =
        query_select(level_new(text, level), insert->insertion->select, insert->source.first);
    level_evaluates(level, &query.effect);
    if (query.columns.open && !insert->insertion->column_count)
        refusal_hint(refuse(text, token_offset(text, insert->source.first), SQLSTATE_NOT_SUPPORTED,
                            "unchecked-value",
                            "the columns of this query are not known, so they cannot be checked"),
                     "Name the columns after the table: INSERT INTO t (a, b) ...");
    struct row row = columns_of(insert, query.columns.count);
    if (!query.columns.open)
        check_width(insert, query.columns.count, row.count, NO_POSITION);
    if (insert->job->refused)
        return;

    size_t given = row.count;
    type_select_list(insert, &query, row);
    struct wrapping wrapping = insert_wrap_query(insert->write, &row, false);
    edit_wrap(text, insert->source, wrapping.before, wrapping.after);
    edit_column_list(insert, row, given);
}

static bool is_bare_values(const PgQuery__SelectStmt *select)
{
    return select->n_values_lists && !select->n_sort_clause && !select->limit_count &&
           !select->limit_offset && !select->n_locking_clause && !select->with_clause;
}

/* With OVERRIDING USER VALUE the server would throw a checked value away and draw another. */
static void check_overriding(const struct insert *insert)
{
    const struct relation *relation = insert->write->relation;
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].identity &&
            checks_cover_column(insert->job, relation, &relation->columns[i]))
            refuse(insert->text, token_offset(insert->text, insert->source.first - 3),
                   SQLSTATE_NOT_ALLOWED, "unchecked-value",
                   "OVERRIDING USER VALUE would replace \"%s\", which decides whose row this is",
                   relation->columns[i].name);
    }
}

void insert_analyse(const struct write *write, const struct insertion *insertion)
{
    struct text *text = write->level->text;
    struct insert insert = {write, insertion, text, text->job, insertion->range};
    if (insertion->column_count)
        insert.source.first = token_after(text, insert.source.first);
    if (token_kind(text, insert.source.first) == TOKEN(OVERRIDING))
        insert.source.first += 3;
    if (insertion->overriding == PG_QUERY__OVERRIDING_KIND__OVERRIDING_USER_VALUE)
        check_overriding(&insert);
    for (size_t i = 0; i < insertion->column_count; i++) {
        const PgQuery__ResTarget *target = insertion->columns[i]->res_target;
        clause_expression(write->level, insertion->columns[i], LATE);
        /* A column that is newer than the snapshot may have a key that is, too. */
        if (!relation_column(write->relation, target->name))
            refuse(text, target->location, "42703", "unknown-column",
                   "column \"%s\" of relation \"%s\" does not exist", target->name,
                   write->relation->name);
    }
    if (text->job->refused)
        return;

    if (insertion->select && !is_bare_values(insertion->select)) {
        insert_select(&insert);
    } else if (insertion->select || insertion->value_count) {
        if (insertion->select)
            text_mark_analysed(text, &insertion->select->base);
        insert_values(&insert);
    } else {
        insert_defaults(&insert);
    }
}
