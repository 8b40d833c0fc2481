/*
 * Turns a write through a simple view into the write to its table that the server would make of it,
 * one view at a time. The result is rewritten as if the client had sent it, so nothing here is part
 * of the promise: every filter, check and rule of the policy sees an ordinary write.
 *
 * Leaving the view to the server would not do, since its table then has no place for a filter:
 *
 *     UPDATE active_customers SET name = 'x'  -- the view need not show the tenant column
 */
#include "rewrite/emit/writes_view.h"

#include <string.h>

#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes_values.h"
#include "rewrite/emit/writes_view_names.h"
#include "rewrite/model/condition.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"

/* The view's own default; NULL leaves it to the table. The tenant column always gets the tenant. */
static const char *default_of(const struct simple_view *view, const struct column *column,
                              bool updates)
{
    const struct column *base = view->columns[column - view->write->relation->columns].base;
    if (base && base == ownership_tenant_column(view->base->relation))
        return NULL;
    /* In an UPDATE the server does not go on to the table's. */
    if (!column->default_sql)
        return updates ? "NULL" : NULL;
    return sql_printf(view->write->analysis, "(%s)", column->default_sql);
}

static void edit_defaults(const struct simple_view *view, const struct store *store)
{
    for (size_t i = 0; i < store->values.count; i++) {
        const struct row row = store->values.items[i];
        for (size_t n = 0; n < row.count; n++) {
            const char *sql = default_of(view, row.items[n].column, store->updates);
            if (row.items[n].is_default && !row.items[n].is_partial && sql)
                edit_replace(view->write->text, row.items[n].range, sql);
        }
    }
}

static void edit_column_names(const struct simple_view *view, const struct store *store)
{
    struct text *text = view->write->text;
    for (size_t i = 0; i < store->name_count; i++) {
        const PgQuery__ResTarget *target = store->names[i]->res_target;
        const struct column *base = view_base_column(
            view, relation_column(view->write->relation, target->name), store->updates);
        if (base)
            edit_replace(text, range_at(token_at(text, target->location)),
                         sql_name(text->analysis, base->name));
    }
}

/* Two columns of a view can be one of its table's. */
static void add_base_column(const struct simple_view *view, struct row *row,
                            const struct assigned_value *given)
{
    const struct column *base = view_base_column(view, given->column, false);
    const struct assigned_value *other = row_find(*row, base);
    if (other && other->sql != given->column->name && !(other->is_partial && given->is_partial))
        refuse(view->write->text, NO_POSITION, SQLSTATE_SYNTAX, "syntax",
               "multiple assignments to same column \"%s\"", base->name);
    LIST_ADD(
        view->write->analysis->arena, *row,
        (struct assigned_value){base, .sql = given->column->name, .is_partial = given->is_partial});
}

/* Inside a subquery, an untyped item would no longer take its column's type. */
static void append_to_query(struct text *text, const struct store *store, const char *values)
{
    for (size_t i = 0; i < text->facts.count; i++) {
        const struct fact *fact = &text->facts.items[i];
        if (fact->kind == FACT_INPUT_TYPE && fact->range.first >= store->range.first &&
            fact->range.end <= store->range.end)
            edit_wrap(text, fact->range, "CAST(",
                      sql_printf(text->analysis, " AS %s)", fact->name));
    }
    edit_wrap(text, store->range, sql_printf(text->analysis, "SELECT *%s FROM (", values),
              sql_printf(text->analysis, ") AS %s", text_new_name(text, 's')));
}

/* Names the table's columns, and adds those for which the view has a default. */
static void complete_insert(const struct simple_view *view, const struct store *store)
{
    struct text *text = view->write->text;
    struct analysis *analysis = text->analysis;
    const struct relation *relation = view->write->relation;
    size_t given = store->columns.count;
    struct row row = {0};
    AUTO_BUF struct buf defaults = {0};
    for (size_t i = 0; i < given; i++)
        add_base_column(view, &row, &store->columns.items[i]);
    for (size_t i = 0; i < relation->column_count; i++) {
        const struct column *column = &relation->columns[i];
        if (row_find(store->columns, column) || !default_of(view, column, false))
            continue;
        buf_printf(&defaults, "%s%s", row.count || store->source == SOURCE_QUERY ? ", " : "",
                   default_of(view, column, false));
        add_base_column(view, &row, &(struct assigned_value){.column = column});
    }
    if (analysis->refused || !row.count)
        return;
    const char *added = arena_strdup(analysis->arena, buf_text(&defaults));
    if (*added && store->source == SOURCE_QUERY)
        append_to_query(text, store, added);
    else if (!given)
        edit_replace(text, store->range, sql_printf(analysis, "VALUES (%s)", added));
    for (size_t i = 0; *added && given && i < store->values.count; i++)
        edit_wrap(text, store->values.items[i].items[given - 1].range, "", added);
    if (store->name_count)
        edit_wrap(text, layout_inside(text, store->clause.first), "",
                  row_names(analysis, row, given));
    else
        edit_wrap(text, store->clause, sql_printf(analysis, "(%s) ", row_names(analysis, row, 0)),
                  "");
}

static void edit_conflict_target(const struct expansion *expansion)
{
    const struct write *write = expansion->view.write;
    const PgQuery__InferClause *infer = write->conflict ? write->conflict->infer : NULL;
    if (!infer)
        return;
    struct text *text = write->text;
    struct ranges ranges =
        layout_split_at_commas(text, layout_inside(text, token_at(text, infer->location)));
    for (size_t i = 0; i < infer->n_index_elems && i < ranges.count; i++) {
        const char *name = infer->index_elems[i]->index_elem->name;
        const struct column *column = relation_column(write->relation, name);
        if (*name && !column)
            refuse(text, infer->location, "42703", "unknown-column", "column \"%s\" does not exist",
                   name);
        if (!column)
            continue;
        size_t position = (size_t)(column - write->relation->columns);
        const struct column *base = expansion->view.columns[position].base;
        edit_replace(text, range_at(ranges.items[i].first),
                     base ? sql_name(text->analysis, base->name)
                          : view_column_sql(&expansion->view, position, expansion->alias));
    }
}

/* The view's rows are the only ones that UPDATE, DELETE or MERGE finds. */
static void add_condition(const struct write *write, const char *condition)
{
    struct text *text = write->text;
    struct analysis *analysis = write->analysis;
    const struct filter_site *site = &write->level->site;
    for (size_t i = 0; write->relation->is_barrier && i < analysis->conditions.count; i++) {
        const struct condition *part = analysis->conditions.items[i];
        if (part->level == write->level && part->range.first >= site->range.first &&
            site->has_condition && value_has(&part->value, TRAIT_FAILS) &&
            set_contains(part->value.reads, write->target))
            edit_wrap(text, part->range, sql_printf(analysis, "CASE WHEN %s THEN (", condition),
                      ") END");
    }
    if (site->has_condition)
        edit_wrap(text, site->range, sql_printf(analysis, "(%s) AND (", condition), ")");
    else
        edit_wrap(text, site->range, "", sql_printf(analysis, " WHERE %s", condition));
    /* These mark each WHEN NOT MATCHED BY SOURCE. */
    for (size_t i = 0; i < text->facts.count; i++) {
        const struct fact *fact = &text->facts.items[i];
        if (fact->item != write->target || fact->range.first < site->range.end)
            continue;
        if (fact->kind == FACT_MASKED)
            edit_wrap(text, fact->range, sql_printf(analysis, "CASE WHEN %s THEN (", condition),
                      ") END");
        else if (fact->kind == FACT_BARE_WHEN)
            edit_wrap(text, fact->range, "", sql_printf(analysis, " AND (%s)", condition));
    }
}

/* A CASCADED option also holds for each view below, which knows that by its target's alias. */
static bool is_checked(struct expansion *expansion)
{
    const struct write *write = expansion->view.write;
    struct analysis *analysis = write->analysis;
    bool cascades = write->relation->check_option == 'c';
    for (size_t i = 0; i < analysis->cascading_aliases.count; i++)
        cascades |= strcmp(analysis->cascading_aliases.items[i], write->target->name) == 0;
    if (cascades)
        LIST_ADD(analysis->arena, analysis->cascading_aliases, expansion->alias);
    return (cascades || write->relation->check_option) && write->stores.count;
}

/* The server tests the row as it has been stored, after triggers, and only RETURNING sees that. */
static const char *check_of(const struct write *write, const char *condition)
{
    return sql_printf(write->analysis, "CASE WHEN %s(%s) THEN true ELSE %s END",
                      write->deletes ? "merge_action() = 'DELETE' OR " : "", condition,
                      failure_sql(write, MARKER_CHECK_OPTION, ""));
}

static void return_check(const struct write *write, const char *check)
{
    struct template_statement *statement = &write->analysis->statement;
    if (write->has_returning) {
        REFUSE_UNCHECKED(write->text, NO_POSITION, "Return a column by its name.",
                         "this RETURNING has no place for the check option of view \"%s\"",
                         write->relation->name);
    } else if (write->level->defines || statement->kind != STATEMENT_COPY_TO) {
        edit_wrap(write->text, write->range, "",
                  sql_printf(write->analysis, " RETURNING %s", check));
        statement->flags |= write->level->defines ? 0 : STATEMENT_DISCARDS_ROWS;
    }
}

static void expand(struct write *write)
{
    struct text *text = write->text;
    struct analysis *analysis = write->analysis;
    struct expansion expansion = {.alias = text_new_name(text, 'v')};
    const struct simple_view *view = &expansion.view;
    if (!view_open(write, &expansion.view))
        return;
    const char *condition =
        view->condition.end ? view_expression(view, view->condition, expansion.alias) : NULL;
    if (is_checked(&expansion) && condition)
        expansion.check = check_of(write, condition);

    edit_replace(text, write->target->range,
                 sql_printf(analysis, "%s%s AS %s",
                            view->reads_only_base && !write->inserts ? "ONLY " : "",
                            sql_relation(analysis, view->base->relation), expansion.alias));
    view_edit_names(&expansion);
    edit_conflict_target(&expansion);
    for (size_t i = 0; i < write->stores.count; i++) {
        const struct store *store = &write->stores.items[i];
        /* One store of a SET list has all of its names. */
        if (!store->updates || store->source == SOURCE_VALUES)
            edit_column_names(view, store);
        edit_defaults(view, store);
        if (!store->updates)
            complete_insert(view, store);
    }
    if (condition && !write->inserts)
        add_condition(write, condition);
    if (expansion.check)
        return_check(write, expansion.check);
}

const Node *views_expand(struct analysis *analysis, const struct analysis *blank)
{
    struct text *text = analysis->texts.items[0];
    for (size_t i = 0; i < analysis->view_writes.count && !analysis->refused; i++)
        expand(analysis->view_writes.items[i]);
    struct draft draft = {0};
    AUTO_BUF struct buf sql = {0};
    if (!analysis->refused)
        draft_add_step(&draft, analysis, STEP_MAIN, sql_text(text));
    for (size_t i = 0; i < draft.pieces.count; i++) {
        const struct piece *piece = &draft.pieces.items[i];
        const char *from = piece->kind == PIECE_SOURCE ? analysis->request->sql : draft.added.data;
        buf_add(&sql, from + piece->offset, piece->length);
    }
    buf_free(&draft.added);
    struct parsed *parsed = ARENA_NEW(analysis->arena, struct parsed);
    struct parse_error error;
    if (!analysis->refused &&
        !parser_parse(analysis->arena, analysis->catalog->server_version,
                      arena_strdup(analysis->arena, buf_text(&sql)), parsed, &error))
        refuse_not_understood(text, sql_printf(analysis, "through a view: %s", error.message));
    if (analysis->refused)
        return NULL;

    const struct analysis done = *analysis;
    *analysis = *blank;
    analysis->relations = done.relations;
    analysis->cascading_aliases = done.cascading_aliases;
    analysis->statement.flags = done.statement.flags & STATEMENT_DISCARDS_ROWS;
    for (size_t i = 0, start = 0; i < draft.pieces.count; start += draft.pieces.items[i++].length)
        LIST_ADD(analysis->arena, analysis->origins, (struct origin){start, draft.pieces.items[i]});
    text_new(analysis, parsed, parsed->tree->stmts[0]);
    return parsed->tree->stmts[0]->stmt;
}
