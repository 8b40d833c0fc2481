#include "rewrite/analyse/write.h"

#include "rewrite/analyse/concealed.h"
#include "rewrite/analyse/conditions.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/from.h"
#include "rewrite/analyse/tables.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/coverage.h"
#include "rewrite/text/layout.h"

struct write *write_new(struct level *level, const Node *statement, struct range range)
{
    struct analysis *analysis = level->text->analysis;
    level->write = ARENA_NEW(analysis->arena, struct write);
    *level->write = (struct write){.analysis = analysis,
                                   .text = level->text,
                                   .level = level,
                                   .node = statement,
                                   .range = range};
    return level->write;
}

bool write_open(struct write *write, const PgQuery__RangeVar *name, const char *action)
{
    struct text *text = write->text;
    struct analysis *analysis = write->analysis;
    analysis->statement.flags |= STATEMENT_WRITES;
    const struct relation *relation = write->relation = tables_find(text, name);
    if (!relation || !require_write(text, NO_POSITION, action))
        return false;
    if (relation->access == ACCESS_VIEW && !tables_view_is_usable(analysis->rewriter, relation))
        tables_refuse_unknown(text, name, "it is a view that cannot be used");
    else if (relation->access == ACCESS_VIEW)
        LIST_ADD(analysis->arena, analysis->view_writes, write);
    else if (!relation_is_owned(relation))
        refusal_hint(refuse(text, name->location, SQLSTATE_NOT_ALLOWED, "shared-table",
                            "permission denied for table %s", relation->name),
                     "All tenants share it, so it can only be read.");
    else if (relation->forbidden_writes == EVERY_WRITE_EVENT)
        write_refuse_forbidden(write, name->location);
    for (size_t i = 0; i < relation->column_count; i++)
        analysis_note_type(analysis, relation->columns[i].type);
    write->reaches_heirs =
        relation->kind != 'p' && relation->children.count && name->inh && !write->inserts;
    return !analysis->refused;
}

/* A column that is newer than the snapshot may have a key that is, too. */
const struct column *write_find_column(const struct text *text, const struct relation *relation,
                                       const char *name, int32_t offset)
{
    const struct column *column = relation_column(relation, name);
    column = column && !column->is_hidden ? column : NULL;
    if (!column)
        refuse(text, offset, "42703", "unknown-column",
               "column \"%s\" of relation \"%s\" does not exist", name, relation->name);
    return column;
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

/* A cursor can be on a row that is only there to be read. */
static void analyse_where(struct write *write, const Node *where, struct range before)
{
    write->is_positioned = NODE_IS(where, CURRENT_OF_EXPR);
    if (write->is_positioned && ownership_shares_rows(write->relation))
        refusal_hint(refuse(write->text, NO_POSITION, SQLSTATE_NOT_SUPPORTED, "shared-table",
                            "WHERE CURRENT OF cannot be used on \"%s\", which has shared rows",
                            write->relation->name),
                     "Name the row by its key.");
    conditions_where(write->level, where, before);
}

static struct query finish(struct write *write, Node *const *returning, size_t count)
{
    struct level *level = write->level;
    concealed_check_write(write);
    if (count)
        concealed_show_old_and_new(write);
    write->returning = clause_outputs(level, returning, count);
    write->has_returning = count > 0;
    write->returned = returning;
    write->returned_count = count;
    for (size_t i = 0; i < write->returning.count; i++)
        clause_evaluates(level, &write->returning.items[i].value, LATE);
    FACT(write->text, WRITE, write->range, .write = write);
    return (struct query){
        .columns = write->returning, .effect = level->effect, .holds = HOLDS_SECRETS};
}

static void analyse_upsert(struct write *write, const PgQuery__OnConflictClause *clause)
{
    struct level *level = write->level;
    struct text *text = write->text;
    struct item *excluded = item_new(level, ITEM_FUNCTION, "excluded");
    item_take_table_columns(excluded, write->relation, NULL);
    level_show(level, excluded);
    write->excluded = excluded;

    size_t first = token_find(text, token_at(text, clause->location), TOKEN(DO)) + 3;
    write->before_where = (struct range){first - 1, assignments_end(text, first)};
    assignments_analyse(write, clause->target_list, clause->n_target_list, first);
    clause_expression(level, clause->where_clause, LATE);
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

    struct range rows = {write->target->range.end, write->range.end};
    if (conflict)
        rows.end = token_at(text, conflict->location);
    else if (node->n_returning_list)
        rows.end = token_find(text, rows.first, TOKEN(RETURNING));
    struct store store = {.clause = rows,
                          .names = node->cols,
                          .name_count = node->n_cols,
                          .overriding = node->override};
    insert_analyse(write, store, node->select_stmt ? node->select_stmt->select_stmt : NULL, NULL,
                   0);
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
    write->before_where = (struct range){set, end};
    analyse_where(write, node->where_clause, write->before_where);
    assignments_analyse(write, node->target_list, node->n_target_list, set + 1);
    return finish(write, node->returning_list, node->n_returning_list);
}

static struct query analyse_delete(struct write *write, const PgQuery__DeleteStmt *node)
{
    struct level *level = write->level;
    if (!open_target(write, node->with_clause, node->relation, "DELETE"))
        return (struct query){0};
    write->deletes = true;
    level_show(level, write->target);
    struct range from = write->target->range;
    if (node->n_using_clause)
        from.end = from_analyse(level, node->using_clause, node->n_using_clause, from.end + 1);
    analyse_where(write, node->where_clause, from);
    return finish(write, node->returning_list, node->n_returning_list);
}

static struct query analyse_merge(struct write *write, const PgQuery__MergeStmt *node)
{
    if (!open_target(write, node->with_clause, node->relation, "MERGE"))
        return (struct query){0};
    merge_analyse(write, node);
    return finish(write, node->returning_list, node->n_returning_list);
}

struct query write_statement(struct level *level, const Node *statement, struct range range)
{
    struct write *write = write_new(level, statement, range);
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
