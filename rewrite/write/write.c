#include "rewrite/write/write.h"

#include "rewrite/analyse/conditions.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/from.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"
#include "rewrite/write/checks.h"
#include "rewrite/write/effects.h"
#include "rewrite/write/merge_by_source.h"
#include "rewrite/write/parents.h"

static const struct relation *find_table(struct text *text, const PgQuery__RangeVar *name,
                                         const char *action)
{
    struct analysis *analysis = text->analysis;
    analysis->statement.flags |= STATEMENT_WRITES;
    const struct relation *relation = tables_find(text, name);
    if (!relation || !require_write(text, NO_POSITION, action))
        return NULL;
    if (relation->access == ACCESS_VIEW && !tables_view_is_usable(analysis->rewriter, relation))
        tables_refuse_unknown(text, name, "it is a view that cannot be used");
    else if (relation->access == ACCESS_VIEW)
        refusal_hint(refuse(text, name->location, SQLSTATE_NOT_SUPPORTED, "view-write",
                            "cannot write to view \"%s\"", relation->name),
                     "Write to the table that it reads.");
    else if (relation->access != ACCESS_OWNED)
        refusal_hint(refuse(text, name->location, SQLSTATE_NOT_ALLOWED, "shared-table",
                            "permission denied for table %s", relation->name),
                     "All tenants share it, so it can only be read.");
    return analysis->refused ? NULL : relation;
}

bool write_open(struct write *write, const PgQuery__RangeVar *name, const char *action)
{
    struct analysis *analysis = write->level->text->analysis;
    const struct relation *relation = write->relation =
        find_table(write->level->text, name, action);
    if (!relation)
        return false;
    for (size_t i = 0; i < relation->column_count; i++)
        analysis_note_type(analysis, relation->columns[i].type);
    write->reaches_heirs =
        relation->kind != 'p' && relation->children.count && name->inh && !write->inserts;
    write->keys = keys_of(analysis, relation, write->reaches_heirs);
    if (write->inserts)
        effects_check(write, EVENT_INSERT, NULL);
    return !analysis->refused;
}

/* A WITH query never stands for a write's target. Returns false after refusing. */
static bool open_target(struct write *write, const PgQuery__WithClause *with,
                        const PgQuery__RangeVar *name, const char *action)
{
    with_analyse(write->level, with, write->range.first);
    if (!write_open(write, name, action))
        return false;
    write->target = tables_item(write->level, name, write->relation);
    write->target->is_target = true;
    return true;
}

static struct query finish(struct write *write, Node *const *returning, size_t count)
{
    struct level *level = write->level;
    write->returning = clause_outputs(level, returning, count);
    write->returns_something = count > 0;
    for (size_t i = 0; i < write->returning.count; i++)
        clause_evaluates(level, &write->returning.items[i].value, LATE);
    return (struct query){
        .columns = write->returning, .effect = level->effect, .holds = HOLDS_SECRETS};
}

/* The row that is met may be anyone's. It is tested first, and failing that is an error. */
static void analyse_upsert(struct write *write, const PgQuery__OnConflictClause *clause)
{
    struct level *level = write->level;
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    struct item *excluded = item_new(level, ITEM_FUNCTION, "excluded");
    item_take_table_columns(excluded, write->relation, NULL);
    level_show(level, excluded);
    write->excluded = excluded;

    size_t first = token_find(text, token_at(text, clause->location), TOKEN(DO)) + 3;
    struct range list = {first - 1, assignments_end(text, first)};
    assignments_analyse(write, clause->target_list, clause->n_target_list, first);
    const char *wait = siblings_wait_for_children(write);
    const char *guard = sql_printf(analysis, "CASE WHEN %s%s%s THEN ", parents_test_conflict(write),
                                   wait ? " AND " : "", wait ? wait : "");
    const char *otherwise =
        sql_printf(analysis, " ELSE %s END",
                   checks_failure(analysis, MARKER_CONFLICT, write->relation->name, ""));
    clause_expression(level, clause->where_clause, LATE);
    if (clause->where_clause)
        edit_wrap(text, layout_expression(text, list.end + 1, clause->where_clause),
                  sql_printf(analysis, "%s(", guard), sql_printf(analysis, ")%s", otherwise));
    else
        edit_wrap(text, list, "", sql_printf(analysis, " WHERE %strue%s", guard, otherwise));
    level->visible.count--;
}

static struct query analyse_insert(struct write *write, const PgQuery__InsertStmt *node)
{
    struct level *level = write->level;
    struct text *text = level->text;
    const PgQuery__OnConflictClause *conflict = write->conflict = node->on_conflict_clause;
    write->inserts = true;
    write->redraws_identities = node->override == PG_QUERY__OVERRIDING_KIND__OVERRIDING_USER_VALUE;
    if (!open_target(write, node->with_clause, node->relation, "INSERT"))
        return (struct query){0};
    /* Nothing is read from the target, so it gets no filter. */
    write->target->holds = 0;
    write->arbiters = arbiters_of(write);

    struct range rows = {write->target->range.end, write->range.end};
    if (conflict)
        rows.end = token_at(text, conflict->location);
    else if (node->n_returning_list)
        rows.end = token_find(text, rows.first, TOKEN(RETURNING));
    insert_analyse(write, &(struct insertion){
                              .range = rows,
                              .columns = node->cols,
                              .column_count = node->n_cols,
                              .overriding = node->override,
                              .select = node->select_stmt ? node->select_stmt->select_stmt : NULL});
    level_show(level, write->target);
    /* These only pick an index. They are never evaluated, but are held to the same rules. */
    if (conflict && conflict->infer)
        expression_parts(level, &conflict->infer->base);
    if (conflict && conflict->action == PG_QUERY__ON_CONFLICT_ACTION__ONCONFLICT_UPDATE)
        analyse_upsert(write, conflict);
    return finish(write, node->returning_list, node->n_returning_list);
}

static struct query analyse_update(struct write *write, const PgQuery__UpdateStmt *node)
{
    struct level *level = write->level;
    if (!open_target(write, node->with_clause, node->relation, "UPDATE"))
        return (struct query){0};
    level_show(level, write->target);
    size_t set = write->target->range.end;
    size_t end = assignments_end(level->text, set + 1);
    if (node->n_from_clause)
        end = from_analyse(level, node->from_clause, node->n_from_clause, end + 1);
    conditions_where(level, node->where_clause, (struct range){set, end});
    assignments_analyse(write, node->target_list, node->n_target_list, set + 1);
    /* Not in WHERE, which may be WHERE CURRENT OF. */
    const char *wait = siblings_wait_for_children(write);
    if (wait)
        edit_wrap(level->text, (struct range){set, end}, "",
                  sql_printf(level->text->analysis, "%s (SELECT WHERE %s) %s",
                             node->n_from_clause ? "," : " FROM", wait,
                             text_new_name(level->text, 'g')));
    return finish(write, node->returning_list, node->n_returning_list);
}

static struct query analyse_delete(struct write *write, const PgQuery__DeleteStmt *node)
{
    struct level *level = write->level;
    if (!open_target(write, node->with_clause, node->relation, "DELETE"))
        return (struct query){0};
    effects_check(write, EVENT_DELETE, NULL);
    level_show(level, write->target);
    struct range from = write->target->range;
    if (node->n_using_clause)
        from.end = from_analyse(level, node->using_clause, node->n_using_clause, from.end + 1);
    conditions_where(level, node->where_clause, from);
    return finish(write, node->returning_list, node->n_returning_list);
}

/* One WHEN clause, whose conditions and values meet only joined rows. Returns the token after it.
 */
static size_t analyse_when(struct write *write, const PgQuery__MergeWhenClause *clause, size_t when,
                           struct item_list target_only, struct item_list source_only)
{
    struct level *level = write->level;
    struct text *text = level->text;
    PgQuery__MergeMatchKind match = clause->match_kind;
    struct item_list both = level->visible;
    if (match != MERGE_WHEN(MATCHED))
        level->visible = match == MERGE_WHEN(NOT_MATCHED_BY_TARGET) ? source_only : target_only;
    if (token_kind(text, when) != TOKEN(WHEN))
        refuse_not_understood(text, "WHEN is not where it was expected");

    struct range condition = {0};
    if (clause->condition) {
        condition =
            layout_expression(text, token_find(text, when, TOKEN(AND)) + 1, clause->condition);
        clause_expression(level, clause->condition, LATE);
    }
    if (match == MERGE_WHEN(NOT_MATCHED_BY_SOURCE))
        by_source_filter_clause(write->target, when, condition);

    size_t action = (condition.end ? condition.end : token_find(text, when, TOKEN(THEN))) + 1;
    size_t end = action + 1;
    if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_UPDATE) {
        end = assignments_end(text, action + 2);
        assignments_analyse(write, clause->target_list, clause->n_target_list, action + 2);
    } else if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_INSERT) {
        effects_check(write, EVENT_INSERT, NULL);
        end = layout_expression_end(text, action + 1);
        insert_analyse(write, &(struct insertion){.range = {action + 1, end},
                                                  .columns = clause->target_list,
                                                  .column_count = clause->n_target_list,
                                                  .overriding = clause->override,
                                                  .values = clause->values,
                                                  .value_count = clause->n_values});
    } else if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_NOTHING) {
        end++;
    } else {
        effects_check(write, EVENT_DELETE, NULL);
    }
    level->visible = both;
    return end;
}

static struct query analyse_merge(struct write *write, const PgQuery__MergeStmt *node)
{
    struct level *level = write->level;
    struct text *text = level->text;
    if (!open_target(write, node->with_clause, node->relation, "MERGE"))
        return (struct query){0};
    size_t on = from_analyse(level, &node->source_relation, 1, write->target->range.end + 1);
    struct item *source = level->visible.items[level->visible.count - 1];
    source->in_join = true;
    level_show(level, write->target);
    struct item_list source_only = {level->visible.items, level->visible.count - 1};
    struct item_list target_only = {level->visible.items + source_only.count, 1};

    /* The target's filter joins ON, where other tenants' rows then match nothing. */
    struct join *join = ARENA_NEW(text->analysis->arena, struct join);
    *join = (struct join){.type = PG_QUERY__JOIN_TYPE__JOIN_RIGHT,
                          .left = write->target,
                          .right = source,
                          .first_right_item = 1,
                          .end_item = level->items.count};
    size_t at = conditions_on(level, join, node->join_condition, on + 1);
    level->site = (struct filter_site){.has_condition = true, .range = {on + 1, at}};
    for (size_t i = 0; i < node->n_merge_when_clauses && !text->analysis->refused; i++) {
        const PgQuery__MergeWhenClause *clause = node->merge_when_clauses[i]->merge_when_clause;
        if (clause->match_kind == MERGE_WHEN(NOT_MATCHED_BY_SOURCE) &&
            join->type != PG_QUERY__JOIN_TYPE__JOIN_FULL)
            by_source_protect_join(join);
        at = analyse_when(write, clause, at, target_only, source_only);
    }
    by_source_check_order(text, node);
    const char *wait = siblings_wait_for_children(write);
    if (wait)
        edit_wrap(text, level->site.range, "(", sql_printf(text->analysis, ") AND %s", wait));
    return finish(write, node->returning_list, node->n_returning_list);
}

struct query write_statement(struct level *level, const Node *statement, struct range range)
{
    struct write *write = level->write = ARENA_NEW(level->text->analysis->arena, struct write);
    *write = (struct write){.level = level, .range = range};
    text_mark_analysed(level->text, tree_unwrap(&statement->base));
    switch (statement->node_case) {
    case NODE(INSERT_STMT):
        return analyse_insert(write, statement->insert_stmt);
    case NODE(UPDATE_STMT):
        return analyse_update(write, statement->update_stmt);
    case NODE(DELETE_STMT):
        return analyse_delete(write, statement->delete_stmt);
    case NODE(MERGE_STMT):
        return analyse_merge(write, statement->merge_stmt);
    default:
        refuse_not_understood(level->text, "a query was expected");
        return (struct query){0};
    }
}
