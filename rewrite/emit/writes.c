/*
 * Puts a write's checks into its text. Guarantees that neither an upsert nor WHERE CURRENT OF
 * changes or reads a row of another tenant. It assumes that emit/filters.c filters the target of
 * every other write.
 *
 * A filter in the upsert's WHERE would skip that row in silence, and so let one statement test
 * thousands of guesses:
 *
 *     INSERT INTO customers (email) SELECT guess FROM ... ON CONFLICT (email) DO UPDATE SET ...
 */
#include "rewrite/emit/writes.h"

#include <assert.h>
#include <string.h>

#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes_checks.h"
#include "rewrite/emit/writes_cte.h"
#include "rewrite/emit/writes_parents.h"
#include "rewrite/emit/writes_query.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

/* Names the columns that the checks added to the `given` ones, and all beside a hidden one. */
static void edit_column_list(const struct write *write, const struct store *store, size_t given)
{
    struct text *text = write->text;
    struct row row = store->checked.items[0];
    if (row.count == given && (store->name_count || !given || !write->relation->hides_columns))
        return;
    if (store->name_count)
        edit_wrap(text, layout_inside(text, store->clause.first), "",
                  row_names(text->analysis, row, given));
    else
        edit_wrap(text, store->clause,
                  sql_printf(text->analysis, "(%s) ", row_names(text->analysis, row, 0)), "");
}

/* Those that write/ has left out of a query. Returns how many columns stay. */
static size_t drop_generated_columns(struct text *text, const struct store *store)
{
    const struct row given = store->columns;
    size_t kept = 0;
    for (size_t i = 0; i < given.count; i++) {
        if (!given.items[i].column->generated || !given.items[i].was_default) {
            kept++;
        } else if (store->name_count) {
            size_t name = token_at(text, store->names[i]->res_target->location);
            edit_replace(text,
                         kept ? (struct range){name - 1, name + 1}
                              : (struct range){name, name + 1 + (i + 1 < given.count)},
                         "");
        }
    }
    return kept;
}

/* INSERT converts each value by itself, where a query finds one type for each of its columns. */
static void type_for_query(struct write *write, struct assigned_value *assigned)
{
    struct analysis *analysis = write->analysis;
    const struct column *destination = assigned_destination(assigned);
    const struct type *type =
        destination ? catalog_base_entry(analysis->catalog, destination->type) : NULL;
    if (assigned->is_default)
        assigned->sql = default_sql(write, assigned->column);
    else if (type && type->category == 'S' && assigned->value.type &&
             assigned->value.type < FIRST_USER_OID)
        assigned_surround(
            analysis, assigned, "CAST(",
            sql_printf(analysis, " AS %s)", column_input_type(analysis, destination)));
    else
        assigned_give_type(analysis, assigned);
}

/* The first row's type is then that of the others too, which keeps a long list short. They do
 * not get its modifier, by which an interval is read. */
static bool holds_only_untyped_literals(const struct analysis *analysis, const struct store *store,
                                        size_t column)
{
    for (size_t i = 0; i < store->values.count; i++) {
        const struct assigned_value *assigned = &store->values.items[i].items[column];
        const struct column *destination = assigned_destination(assigned);
        if (assigned->value.type != TYPE_UNKNOWN || assigned->value.is_parameter ||
            assigned->is_default || !destination ||
            (destination->type == TYPE_INTERVAL && destination->typmod >= 0) ||
            catalog_base_type(analysis->catalog, destination->type) != destination->type)
            return false;
    }
    return true;
}

/* One row becomes a SELECT, which may hold sets. */
static void values_to_query(struct write *write, const struct store *store)
{
    struct text *text = write->text;
    for (size_t n = 0; n < store->columns.count; n++) {
        size_t typed =
            holds_only_untyped_literals(write->analysis, store, n) ? 1 : store->values.count;
        for (size_t i = 0; i < typed; i++)
            type_for_query(write, &store->values.items[i].items[n]);
    }
    for (size_t i = 0; i < store->values.count; i++)
        row_edit(text, store->values.items[i]);
    if (!store->columns.count) {
        edit_replace(text, store->range, "SELECT");
    } else if (store->values.count == 1) {
        size_t open = store->values.items[0].items[0].range.first - 1;
        edit_replace(text, (struct range){open - 1, open + 1}, "SELECT ");
        edit_replace(text, range_at(token_after(text, open) - 1), "");
    }
}

static void allow_drawn_identity(struct write *write, const struct store *store)
{
    if (write->draws_identity && store->overriding == PG_QUERY__OVERRIDING_KIND__OVERRIDING_NOT_SET)
        edit_wrap(write->text, store->range, " OVERRIDING SYSTEM VALUE ", "");
}

static void insert_query(struct write *write, const struct store *store)
{
    struct text *text = write->text;
    if (store->source == SOURCE_VALUES)
        values_to_query(write, store);
    size_t kept = drop_generated_columns(text, store);
    struct wrapping wrapping = wrap_query(write, store);
    edit_wrap(text, store->range, wrapping.before, wrapping.after);
    allow_drawn_identity(write, store);
    edit_column_list(write, store, kept < store->columns.count && !store->name_count ? 0 : kept);
}

static void insert_values(struct write *write, const struct store *store)
{
    struct analysis *analysis = write->analysis;
    const struct item *source = store->merge_source;
    const char *part = source && source->concealing && !source->is_projected ? "tableoid" : "*";
    emit_checks(write, store,
                source ? sql_printf(analysis, "%s.%s", filter_item_name(source), part) : NULL,
                NULL);
    size_t width = store->columns.count;
    for (size_t i = 0; i < store->checked.count; i++) {
        struct row row = store->checked.items[i];
        assert(row.count == store->checked.items[0].count);
        row_edit(write->text, row);
        const char *added = row_values(analysis, row, width);
        if (*added && width)
            edit_wrap(write->text, row.items[width - 1].range, "", added);
        else if (*added)
            edit_replace(write->text, store->range, sql_printf(analysis, "VALUES (%s)", added));
    }
    allow_drawn_identity(write, store);
    edit_column_list(write, store, width);
}

/*
 * WHERE CURRENT OF takes no filter, and its cursor's is not enough: the server writes the newest
 * version of the row, which may have changed hands. So the write tests the filter, around a value.
 */
static struct wrapping cursor_check(const struct write *write)
{
    return (struct wrapping){
        sql_printf(write->analysis, "CASE WHEN %s THEN ", filter_for_item(write->target)),
        sql_printf(write->analysis, " WHEN %s THEN NULL END",
                   failure_sql(write, MARKER_CURRENT_ROW, ""))};
}

/* Any of the values may be computed first, and `v::int` would quote the row in its error. */
static void check_cursor_in_set(const struct write *write, struct row row)
{
    for (size_t i = 0; i < row.count; i++) {
        struct assigned_value *assigned = &row.items[i];
        if (assigned->is_default || assigned->is_current)
            continue;
        if (assigned->value.is_row) /* which CASE would leave a record */
            assigned->value.type = TYPE_UNKNOWN;
        assigned_give_type(write->analysis, assigned);
        struct wrapping check = cursor_check(write);
        assigned_surround(write->analysis, assigned, check.before, check.after);
    }
}

/* Spells out the star that starts RETURNING, so that its first column can be wrapped. */
static void wrap_first_of_star(const struct write *write, struct range star, struct wrapping first)
{
    const struct item *target = write->target;
    const Node *item = write->returned[0]->res_target->val;
    size_t fields = NODE_IS(item, COLUMN_REF) ? item->column_ref->n_fields : 0;
    bool is_targets = fields == 1
                          ? !write->node->delete_stmt->n_using_clause
                          : fields && strcmp(tree_string(item->column_ref->fields[fields - 2]),
                                             target->name) == 0;
    if (write->relation->conceals_columns || !is_targets)
        REFUSE_UNCHECKED(write->text, token_offset(write->text, star.first),
                         "Return a column by its name first, or name the row by its key.",
                         "WHERE CURRENT OF on \"%s\" is not supported with this star",
                         write->relation->name);
    struct buf list = {0};
    for (size_t i = 0; i < target->columns.count; i++)
        buf_printf(&list, "%s%s.%s%s", i ? ", " : first.before, filter_item_name(target),
                   sql_name(write->analysis, target->columns.items[i].name), i ? "" : first.after);
    edit_replace(write->text, star, sql_take(write->analysis, &list));
}

/*
 * A DELETE computes only its RETURNING, from left to right, and before the actions of foreign keys.
 * A subquery, unlike CASE, keeps the name and the type of the item that it holds.
 */
static void check_cursor_in_returning(struct write *write)
{
    struct text *text = write->text;
    struct template_statement *statement = &write->analysis->statement;
    struct wrapping check = cursor_check(write);
    const char *where = sql_printf(write->analysis, " WHERE %strue%s)", check.before, check.after);
    if (write->returned_count) {
        const PgQuery__ResTarget *item = write->returned[0]->res_target;
        size_t first = token_at(text, item->location);
        struct range range = {first, layout_select_item_end(text, first)};
        if (tree_is_star(item->val))
            wrap_first_of_star(write, range, (struct wrapping){"(SELECT ", where});
        else
            edit_wrap(text, range, "(SELECT ", where);
    } else if (!write->level->defines && statement->kind == STATEMENT_COPY_TO) {
        refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "syntax",
               "COPY query must have a RETURNING clause");
    } else {
        edit_wrap(text, write->range, "",
                  sql_printf(write->analysis, " RETURNING (SELECT 1%s", where));
        write->has_returning = true;
        statement->flags |= write->level->defines ? 0 : STATEMENT_DISCARDS_ROWS;
    }
}

static void update(struct write *write, const struct store *store)
{
    if (store->is_checked_as_query) {
        struct wrapping wrapping = wrap_query(write, store);
        edit_wrap(write->text, store->range, wrapping.before, wrapping.after);
    } else if (store->source == SOURCE_VALUES) {
        emit_checks(write, store,
                    sql_printf(write->analysis, "%s.tableoid", filter_item_name(write->target)),
                    NULL);
        if (write->is_positioned)
            check_cursor_in_set(write, store->checked.items[0]);
        row_edit(write->text, store->checked.items[0]);
    }
}

/* The row that is met is tested before the client's condition sees it. */
static void guard_upsert(struct write *write)
{
    struct text *text = write->text;
    const Node *condition = write->conflict->where_clause;
    struct wrapping guard = parents_guard_conflict(write, cte_wait_for_children(write));
    if (condition)
        edit_wrap(text, layout_expression(text, write->before_where.end + 1, condition),
                  guard.before, guard.after);
    else
        edit_wrap(text, write->before_where, "",
                  sql_printf(text->analysis, " WHERE %strue%s", guard.before, guard.after));
}

void emit_write(struct write *write)
{
    struct text *text = write->text;
    for (size_t i = 0; i < write->stores.count; i++) {
        const struct store *store = &write->stores.items[i];
        if (store->updates)
            update(write, store);
        else if (store->is_checked_as_query)
            insert_query(write, store);
        else
            insert_values(write, store);
    }
    if (write->excluded)
        guard_upsert(write);
    if (write->is_positioned && write->deletes)
        check_cursor_in_returning(write);
    bool merges = NODE_IS(write->node, MERGE_STMT);
    const char *wait =
        merges || NODE_IS(write->node, UPDATE_STMT) ? cte_wait_for_children(write) : NULL;
    if (wait && merges)
        edit_wrap(text, write->level->site.range, "(",
                  sql_printf(text->analysis, ") AND %s", wait));
    else if (wait) /* Not in WHERE, which may be WHERE CURRENT OF. */
        edit_wrap(text, write->before_where, "",
                  sql_printf(text->analysis, "%s (SELECT WHERE %s) %s",
                             write->node->update_stmt->n_from_clause ? "," : " FROM", wait,
                             text_new_name(text, 'g')));
}
