/* The server's rules for which views take writes, with its errors. */
#include "rewrite/write/views.h"

#include <string.h>

#include "rewrite/analyse/query.h"
#include "rewrite/model/concealed.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"

enum {
    MERGE_INTO_VIEW_SINCE = 170000
};

static unsigned events_of(const struct write *write)
{
    unsigned events = write->deletes ? EVENT_DELETE : 0;
    for (size_t i = 0; i < write->stores.count; i++)
        events |= write->stores.items[i].updates ? EVENT_UPDATE : EVENT_INSERT;
    return events;
}

/* Such code would take the place of the write, or run beside it, with no filter. */
static bool has_own_code(const struct write *write)
{
    unsigned events = write->relation->trigger_events;
    for (size_t i = 0; i < write->relation->rules.count; i++)
        events |= write->relation->rules.items[i].event;
    return events & events_of(write);
}

static const char *obstacle(const PgQuery__SelectStmt *select, const struct level *level)
{
    if (select->larg)
        return "containing UNION, INTERSECT, or EXCEPT";
    if (select->n_distinct_clause)
        return "containing DISTINCT";
    if (select->n_group_clause || select->having_clause)
        return "containing GROUP BY or HAVING";
    if (select->with_clause)
        return "containing WITH";
    if (select->limit_count || select->limit_offset)
        return "containing LIMIT or OFFSET";
    if (level->has_aggregate || level->has_window || level->has_set_function)
        return "that return aggregate, window or set-returning functions";
    if (select->n_from_clause != 1 || !NODE_IS(select->from_clause[0], RANGE_VAR) ||
        !strchr("rpfv", level->items.items[0]->relation->kind))
        return "that do not select from a single table or view";
    return NULL;
}

static bool refuse_not_updatable(const struct write *write, const char *obstacle)
{
    unsigned events = events_of(write);
    return refusal_hint(refuse(write->text, NO_POSITION, "55000", "view-write",
                               "cannot %s view \"%s\"",
                               events & EVENT_INSERT   ? "insert into"
                               : events & EVENT_UPDATE ? "update"
                                                       : "delete from",
                               write->relation->name),
                        "Views %s are not automatically updatable.", obstacle);
}

/* The definition may call its table's columns by aliases. */
static const struct column *column_of(const struct reference *reference)
{
    const struct item *item = reference->item;
    const struct output *output =
        reference->name ? outputs_find(item->columns, reference->name) : NULL;
    if (!output)
        return NULL;
    if (item->concealing)
        return concealed_stored_column(item, output);
    return output->value.column ? output->value.column
                                : &item->relation->columns[output - item->columns.items];
}

/* Returns whether any of them can be written. */
static bool read_columns(struct simple_view *view, const PgQuery__SelectStmt *select)
{
    const struct text *text = view->definition;
    struct analysis *analysis = text->analysis;
    view->base_references =
        arena_alloc(analysis->arena, text->range.end, sizeof *view->base_references);
    for (size_t i = 0; i < analysis->references.count; i++) {
        const struct reference *reference = &analysis->references.items[i];
        if (reference->item == view->base)
            view->base_references[reference->range.first] = reference;
    }
    bool any = false;
    view->columns = arena_alloc(analysis->arena, select->n_target_list + 1, sizeof *view->columns);
    for (size_t i = 0; i < select->n_target_list; i++) {
        const PgQuery__ResTarget *target = select->target_list[i]->res_target;
        size_t first = token_at(text, target->location);
        const struct reference *reference = view->base_references[first];
        view->columns[i] = (struct view_column){
            {first, layout_select_item_end(text, first) - (*target->name ? 2 : 0)},
            NODE_IS(target->val, COLUMN_REF) && reference ? column_of(reference) : NULL};
        any |= view->columns[i].base != NULL;
    }
    return any;
}

static bool admits_statement(const struct write *write)
{
    struct text *text = write->text;
    const char *name = write->relation->name;
    const PgQuery__InferClause *infer = write->conflict ? write->conflict->infer : NULL;
    if (!write->node)
        refusal_hint(
            refuse(text, NO_POSITION, "42809", "view-write", "cannot copy to view \"%s\"", name),
            "Use INSERT, or copy to the table that it reads.");
    else if (NODE_IS(write->node, MERGE_STMT) &&
             write->analysis->catalog->server_version < MERGE_INTO_VIEW_SINCE)
        refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "view-write",
               "cannot execute MERGE on relation \"%s\"", name);
    else if (write->level->site.unavailable)
        refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "view-write",
               "WHERE CURRENT OF on a view is not implemented");
    else if (infer && *infer->conname)
        refuse(text, NO_POSITION, "42704", "unknown-constraint",
               "constraint \"%s\" for table \"%s\" does not exist", infer->conname, name);
    else if (has_own_code(write))
        refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "view-write",
                            "cannot write to view \"%s\", whose trigger or rule would run with no "
                            "filter",
                            name),
                     "Write to the table that it reads.");
    return !write->analysis->refused;
}

bool view_open(struct write *write, struct simple_view *view)
{
    struct analysis *analysis = write->analysis;
    if (!admits_statement(write))
        return false;
    /* The view has been found usable, so its definition can be parsed. */
    const struct parsed *parsed = analysis_parse_query(analysis, write->relation->view_sql);
    const PgQuery__SelectStmt *select = parsed->tree->stmts[0]->stmt->select_stmt;
    struct text *definition = text_new(analysis, parsed, parsed->tree->stmts[0]);
    definition->view = write->relation;
    definition->view_offset = NO_POSITION;
    struct level *level = level_new(definition, NULL);
    query_select(level, select, definition->range.first);
    if (analysis->refused)
        return false;
    if (obstacle(select, level))
        return refuse_not_updatable(write, obstacle(select, level));

    *view = (struct simple_view){write, definition, level->items.items[0],
                                 .reads_only_base = !select->from_clause[0]->range_var->inh};
    if (level->site.has_condition)
        view->condition = level->site.range;
    return read_columns(view, select) || !write->stores.count ||
           refuse_not_updatable(write, "that have no updatable columns");
}

const struct column *view_base_column(const struct simple_view *view, const struct column *column,
                                      bool updates)
{
    const struct relation *relation = view->write->relation;
    const struct column *base = view->columns[column - relation->columns].base;
    if (!base)
        refusal_hint(refuse(view->write->text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "view-write",
                            "cannot %s column \"%s\" of view \"%s\"",
                            updates ? "update" : "insert into", column->name, relation->name),
                     "View columns that are not columns of their base relation are not updatable.");
    return base;
}

const char *view_expression(const struct simple_view *view, struct range range, const char *alias)
{
    struct analysis *analysis = view->write->analysis;
    const struct parsed *parsed = view->definition->parsed;
    struct buf sql = {0};
    size_t done = parsed->tokens[range.first].start;
    for (size_t i = range.first; i < range.end; i++) {
        const struct reference *reference = view->base_references[i];
        if (!reference)
            continue;
        const struct column *column = column_of(reference);
        const char *name = column ? column->name : reference->is_row ? NULL : reference->name;
        buf_add(&sql, parsed->sql + done, parsed->tokens[i].start - done);
        buf_printf(&sql, "%s.%s", alias, name ? sql_name(analysis, name) : "*");
        done = parsed->tokens[reference->range.end - 1].end;
    }
    buf_add(&sql, parsed->sql + done, parsed->tokens[range.end - 1].end - done);
    return sql_take(analysis, &sql);
}
