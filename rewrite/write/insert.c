/* The rows of an INSERT: fills in the tenant column and puts the checks on the rest. */
#include "rewrite/analyse/expression.h"
#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/write/wrapping.h"

struct insert {
    struct write *write;
    const struct insertion *insertion;
    struct text *text;
    struct analysis *analysis;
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
        LIST_ADD(insert->analysis->arena, row,
                 (struct cell){.column = relation_column(relation, target->name),
                               .is_partial = target->n_indirection});
    }
    for (size_t i = 0; !insertion->column_count && i < implied_count && i < relation->column_count;
         i++)
        LIST_ADD(insert->analysis->arena, row, (struct cell){.column = &relation->columns[i]});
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

/* Names the columns that the checks added to the `given` ones. */
static void edit_column_list(const struct insert *insert, struct row row, size_t given)
{
    struct range all = insert->insertion->range;
    if (row.count == given)
        return;
    if (insert->insertion->column_count)
        edit_wrap(insert->text, layout_inside(insert->text, all.first), "",
                  row_names(insert->analysis, row, given));
    else
        edit_wrap(insert->text, all,
                  sql_printf(insert->analysis, "(%s) ", row_names(insert->analysis, row, 0)), "");
}

/* `width` is that of the first row, or 0 for that row itself. */
static struct row analyse_row(const struct insert *insert, Node *const *nodes, size_t count,
                              size_t open, size_t width)
{
    struct text *text = insert->text;
    struct row row = {0};
    if (!row_analyse(insert->write->level, nodes, count, open, &row))
        refusal_hint(refuse(text, token_offset(text, open), SQLSTATE_NOT_SUPPORTED,
                            "unchecked-value", "the columns of this * cannot be checked"),
                     "Name each column, or use INSERT ... SELECT.");
    if (width && row.count != width)
        refuse(text, token_offset(text, open + 1), SQLSTATE_SYNTAX, "syntax",
               "VALUES lists must all be the same length");
    if (insert->analysis->refused)
        return row;
    struct row targets = columns_of(insert, row.count);
    struct range surplus = row.items[row.count > targets.count ? targets.count : 0].range;
    if (!check_width(insert, row.count, targets.count, token_offset(text, surplus.first)))
        return row;
    for (size_t i = 0; i < row.count; i++) {
        row.items[i].column = targets.items[i].column;
        row.items[i].is_partial = targets.items[i].is_partial;
    }
    return row;
}

const char *insert_default(struct write *write, const struct column *column)
{
    struct analysis *analysis = write->level->text->analysis;
    write->draws_identity |= column->identity == 'a';
    if (column->generated)
        return "NULL";
    return sql_printf(analysis, "CAST(%s AS %s)",
                      column == write->relation->tenant_column
                          ? sql_tenants(analysis, write->relation)
                      : column->default_sql ? column->default_sql
                                            : "NULL",
                      cell_input_type(analysis, column));
}

/* A query cannot give DEFAULT to a generated column, so that leaves the list. Returns what stays.
 */
static size_t drop_generated_columns(const struct insert *insert, struct row given)
{
    size_t kept = 0;
    for (size_t i = 0; i < given.count; i++) {
        if (!given.items[i].column->generated || !given.items[i].was_default) {
            kept++;
        } else if (insert->insertion->column_count) {
            size_t name =
                token_at(insert->text, insert->insertion->columns[i]->res_target->location);
            edit_replace(insert->text,
                         kept ? (struct range){name - 1, name + 1}
                              : (struct range){name, name + 1 + (i + 1 < given.count)},
                         "");
        }
    }
    return kept;
}

/* `row` has a cell, without a value, for each column of the source. */
static void check_query(const struct insert *insert, struct row row, bool open)
{
    struct write *write = insert->write;
    size_t width = row.count;
    size_t kept = drop_generated_columns(insert, row);
    struct wrapping wrapping = wrapping_for_insert(write, &row, open);
    edit_wrap(insert->text, insert->source, wrapping.before, wrapping.after);
    if (write->draws_identity &&
        insert->insertion->overriding == PG_QUERY__OVERRIDING_KIND__OVERRIDING_NOT_SET)
        edit_wrap(insert->text, insert->source, " OVERRIDING SYSTEM VALUE ", "");
    edit_column_list(insert, row, kept < width && !insert->insertion->column_count ? 0 : kept);
}

static bool has_checked_set(const struct insert *insert, struct row row)
{
    for (size_t i = 0; i < row.count; i++) {
        if (row.items[i].gives_set &&
            keys_cover_column(insert->analysis, &insert->write->keys, row.items[i].column))
            return true;
    }
    return false;
}

/* INSERT converts each value by itself, where a query finds one type for each of its columns. */
static void type_for_query(const struct insert *insert, struct cell *cell)
{
    struct analysis *analysis = insert->analysis;
    const struct type *type = catalog_base_entry(analysis->catalog, cell->column->type);
    if (cell->is_default)
        cell->sql = insert_default(insert->write, cell->column);
    else if (type && type->category == 'S' && cell->value.type && cell->value.type < FIRST_USER_OID)
        cell_surround(analysis, cell, "CAST(",
                      sql_printf(analysis, " AS %s)", cell_input_type(analysis, cell->column)));
    else
        cell_give_type(analysis, cell);
}

/*
 * No check can go around the set in VALUES (unnest($1), …), and DO NOTHING needs each row as a
 * whole. Such a list is checked as a query, and one row becomes a SELECT, which may hold sets.
 */
static void insert_values_as_query(const struct insert *insert, struct rows rows, size_t open)
{
    struct text *text = insert->text;
    struct row columns = columns_of(insert, rows.items[0].count);
    for (size_t i = 0; i < columns.count; i++) {
        columns.items[i].was_default = true;
        for (size_t n = 0; n < rows.count; n++) {
            columns.items[i].was_default &= rows.items[n].items[i].is_default;
            type_for_query(insert, &rows.items[n].items[i]);
        }
        if (columns.items[i].was_default && columns.items[i].column->generated &&
            !insert->write->arbiters.count)
            refusal_hint(refuse(text, token_offset(text, rows.items[0].items[i].range.first),
                                SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                                "DEFAULT for a generated column is not supported beside a set"),
                         "Leave that column out.");
    }
    for (size_t n = 0; n < rows.count; n++)
        row_edit(text, rows.items[n]);
    if (rows.count == 1) {
        size_t end = token_after(text, open);
        edit_replace(text, (struct range){open - 1, open + 1}, "SELECT ");
        edit_replace(text, (struct range){end - 1, end}, "");
    }
    check_query(insert, columns, false);
}

/* Something that differs from one source row of a MERGE to the next. */
static const char *source_row(const struct insert *insert)
{
    struct item_list visible = insert->write->level->visible;
    for (size_t i = 0; i < visible.count; i++) {
        if (visible.items[i]->name_visible)
            return sql_printf(insert->analysis, "%s.*", filter_item_name(visible.items[i]));
    }
    return NULL;
}

static void check_values(const struct insert *insert, struct rows rows)
{
    size_t width = rows.items[0].count;
    for (size_t i = 0; i < rows.count; i++)
        checks_add_omitted(insert->write, &rows.items[i]);
    checks_apply(insert->write, rows);
    for (size_t i = 0; i < rows.count; i++) {
        struct row row = rows.items[i];
        row_edit(insert->text, row);
        if (row.count > width)
            edit_wrap(insert->text, row.items[width - 1].range, "",
                      row_values(insert->analysis, row, width));
    }
    edit_column_list(insert, rows.items[0], width);
}

static void insert_values(const struct insert *insert)
{
    const struct insertion *insertion = insert->insertion;
    const PgQuery__SelectStmt *select = insertion->select;
    struct text *text = insert->text;
    size_t count = select ? select->n_values_lists : 1;
    struct rows rows = {.items = arena_alloc(insert->analysis->arena, count, sizeof(struct row)),
                        .count = count,
                        .each_row = source_row(insert)};
    size_t first_open = insert->source.first;
    while (token_kind(text, first_open) == '(')
        first_open++;
    first_open++;

    for (size_t i = 0, open = first_open; i < count && !insert->analysis->refused;
         i++, open = token_after(text, open) + 1) {
        const PgQuery__List *list = select ? select->values_lists[i]->list : NULL;
        rows.items[i] =
            analyse_row(insert, list ? list->items : insertion->values,
                        list ? list->n_items : insertion->value_count, open, rows.items[0].count);
    }
    if (insert->analysis->refused)
        return;
    if (insert->write->arbiters.count ||
        (select && count == 1 && has_checked_set(insert, rows.items[0])))
        insert_values_as_query(insert, rows, first_open);
    else
        check_values(insert, rows);
}

static void insert_defaults(const struct insert *insert)
{
    struct row row = {0};
    if (insert->write->arbiters.count) {
        edit_replace(insert->text, insert->source, "SELECT");
        check_query(insert, row, false);
        return;
    }
    checks_add_omitted(insert->write, &row);
    checks_apply(insert->write,
                 (struct rows){.items = &row, .count = 1, .each_row = source_row(insert)});
    if (row.count)
        edit_replace(insert->text, insert->source,
                     sql_printf(insert->analysis, "(%s) VALUES (%s)",
                                row_names(insert->analysis, row, 0),
                                row_values(insert->analysis, row, 0)));
}

/* The tokens of a select list's item without its label. */
static struct range without_label(const struct text *text, struct range range,
                                  const PgQuery__ResTarget *target)
{
    if (*target->name)
        range.end -= 1 + (token_kind(text, range.end - 2) == TOKEN(AS));
    return range;
}

static bool is_untyped(const Node *node)
{
    return NODE_IS(node, PARAM_REF) || literal_is_string(node) ||
           (NODE_IS(node, A_CONST) && node->a_const->isnull);
}

static bool has_star(Node *const *targets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (tree_is_star(targets[i]->res_target->val))
            return true;
    }
    return false;
}

/* The column of an untyped item, which is `least` or a later one; `width` when it is not known. */
static size_t position_of(const PgQuery__SelectStmt *select, struct outputs columns, size_t item,
                          size_t least, size_t width)
{
    size_t from_end = select->n_target_list - item;
    if (!has_star(select->target_list, item))
        return item;
    if (!has_star(select->target_list + item, from_end))
        return from_end <= width ? width - from_end : width;
    /* No column of a star is untyped. */
    while (!columns.open && least < width && columns.items[least].value.type != TYPE_UNKNOWN)
        least++;
    return columns.open ? width : least;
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
    for (size_t i = 0, next = 0; i < select->n_target_list && i < ranges.count; i++) {
        const PgQuery__ResTarget *target = select->target_list[i]->res_target;
        if (!is_untyped(target->val))
            continue;
        size_t position = position_of(select, query->columns, i, next, row.count);
        next = position + 1;
        /* The cast would name the column after its type, which ORDER BY could then mean. */
        if (position < row.count && !row.items[position].is_partial)
            edit_wrap(text, without_label(text, ranges.items[i], target), "CAST(",
                      sql_printf(insert->analysis, " AS %s)%s",
                                 cell_input_type(insert->analysis, row.items[position].column),
                                 *target->name ? "" : " AS \"?column?\""));
    }
}

static void insert_select(const struct insert *insert)
{
    struct text *text = insert->text;
    struct level *level = insert->write->level;
    struct level *source = level_new(text, level);
    source->feeds_insert = insert->write->inserts;
    struct query query = query_select(source, insert->insertion->select, insert->source.first);
    level_evaluates(level, &query.effect);
    if (query.columns.open && !insert->insertion->column_count)
        refusal_hint(refuse(text, token_offset(text, insert->source.first), SQLSTATE_NOT_SUPPORTED,
                            "unchecked-value",
                            "the columns of this query are not known, so they cannot be checked"),
                     "Name the columns after the table: INSERT INTO t (a, b) ...");
    struct row row = columns_of(insert, query.columns.count);
    if (!query.columns.open)
        check_width(insert, query.columns.count, row.count, NO_POSITION);
    if (insert->analysis->refused)
        return;
    type_select_list(insert, &query, row);
    check_query(insert, row, query.columns.open);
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
            keys_cover_column(insert->analysis, &insert->write->keys, &relation->columns[i]))
            refuse(insert->text, token_offset(insert->text, insert->source.first - 3),
                   SQLSTATE_NOT_ALLOWED, "unchecked-value",
                   "OVERRIDING USER VALUE would replace \"%s\", which decides whose row this is",
                   relation->columns[i].name);
    }
}

void insert_analyse(struct write *write, const struct insertion *insertion)
{
    struct text *text = write->level->text;
    struct insert insert = {write, insertion, text, text->analysis, insertion->range};
    if (insertion->column_count)
        insert.source.first = token_after(text, insert.source.first);
    if (token_kind(text, insert.source.first) == TOKEN(OVERRIDING))
        insert.source.first += 3;
    if (insertion->overriding == PG_QUERY__OVERRIDING_KIND__OVERRIDING_USER_VALUE)
        check_overriding(&insert);
    for (size_t i = 0; i < insertion->column_count; i++) {
        const PgQuery__ResTarget *target = insertion->columns[i]->res_target;
        clause_expression(write->level, insertion->columns[i], LATE);
        cell_find_column(text, write->relation, target->name, target->location);
    }
    if (text->analysis->refused)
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
