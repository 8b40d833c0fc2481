/*
 * MERGE. Guarantees that another tenant's row matches no source row and no WHEN clause. It assumes
 * that the target's filter joins ON, which is enough unless there is a WHEN NOT MATCHED BY SOURCE:
 *
 *     MERGE INTO orders USING (SELECT) s ON false WHEN NOT MATCHED BY SOURCE THEN DELETE
 *
 * That join keeps every row of the target, so here alone hidden rows leave their scan. Whatever
 * reads them is masked.
 */
#include <string.h>

#include "rewrite/analyse/columns.h"
#include "rewrite/analyse/conditions.h"
#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/from.h"
#include "rewrite/analyse/write.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"

static void mask(struct item *target, struct range range)
{
    FACT(target->level->text, MASKED, range, .item = target);
}

/* In `a = b`, where one side reads the target and the other the source. Returns whether it is. */
static bool mask_key(const struct condition *condition, struct item *target)
{
    const struct comparison *comparison = condition->value.comparison;
    if (!comparison || !comparison->is_equality)
        return false;
    size_t side = set_contains(comparison->operands[0].reads, target) ? 0 : 1;
    struct item_set other = level_own_items(target->level, comparison->operands[1 - side].reads);
    if (!other.count || set_contains(other, target))
        return false;
    mask(target,
         layout_operands(target->level->text, condition->range, comparison->node).items[side]);
    return true;
}

/* Of columns, literals and parameters. */
static bool is_simple_row(const Node *node)
{
    for (size_t i = 0; NODE_IS(node, ROW_EXPR) && i < node->row_expr->n_args; i++) {
        const Node *field = node->row_expr->args[i];
        bool is_column = NODE_IS(field, COLUMN_REF) && !tree_is_star(field);
        if (!is_column && !NODE_IS(field, A_CONST) && !NODE_IS(field, PARAM_REF))
            return false;
    }
    return NODE_IS(node, ROW_EXPR);
}

static void mask_columns(struct item *target, const PgQuery__RowExpr *row)
{
    for (size_t i = 0; i < row->n_args; i++) {
        if (!NODE_IS(row->args[i], COLUMN_REF))
            continue;
        const PgQuery__ColumnRef *column = row->args[i]->column_ref;
        size_t first = token_at(target->level->text, column->location);
        if (set_contains(columns_reference(target->level, column).reads, target))
            mask(target, (struct range){first, first + 2 * column->n_fields - 1});
    }
}

/* In `(a, b) = (c, d)`, which the server splits into keys. Returns whether it is that. */
static bool mask_row_key(const Node *node, struct item *target)
{
    const PgQuery__AExpr *test = NODE_IS(node, A_EXPR) ? node->a_expr : NULL;
    if (!test || test->kind != PG_QUERY__A__EXPR__KIND__AEXPR_OP ||
        strcmp(tree_string(test->name[0]), "=") != 0 || !is_simple_row(test->lexpr) ||
        !is_simple_row(test->rexpr))
        return false;
    mask_columns(target, test->lexpr->row_expr);
    mask_columns(target, test->rexpr->row_expr);
    return true;
}

/*
 * Even a condition that cannot fail is masked. In `ON t.note = s.guess AND 1 / s.zero = 1` the join
 * would pair another tenant's row by its note, and might divide before it tests the filter. A key
 * is masked on the target's side only, because a full join cannot be planned without one.
 */
static void mask_join(struct join *join)
{
    struct item *target = join->left;
    struct level *level = target->level;
    struct analysis *analysis = level->text->analysis;
    join->type = PG_QUERY__JOIN_TYPE__JOIN_FULL;
    level->has_outer_join = true;
    for (size_t i = 0; i < analysis->conditions.count && !analysis->refused; i++) {
        const struct condition *condition = analysis->conditions.items[i];
        if (condition->join == join && set_contains(condition->value.reads, target) &&
            !mask_key(condition, target) && !mask_row_key(condition->node, target))
            mask(target, condition->range);
    }
    /* RETURNING sees nulls for the source of a row that had none. */
    unsigned now = ++analysis->clock;
    for (size_t i = 0; i < level->items.count; i++) {
        struct item *item = level->items.items[i];
        if (item != target && !item->nullable_since)
            item->nullable_since = now;
    }
}

/* Its conditions and values meet only joined rows. Returns the token after the clause. */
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
    size_t then = condition.end ? condition.end : token_find(text, when, TOKEN(THEN));
    if (match == MERGE_WHEN(NOT_MATCHED_BY_SOURCE) && condition.end)
        mask(write->target, condition);
    else if (match == MERGE_WHEN(NOT_MATCHED_BY_SOURCE))
        FACT(text, BARE_WHEN, ((struct range){when, then}), .item = write->target);

    size_t action = then + 1;
    size_t end = action + 1;
    if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_UPDATE) {
        end = assignments_end(text, action + 2);
        assignments_analyse(write, clause->target_list, clause->n_target_list, action + 2);
    } else if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_INSERT) {
        end = layout_expression_end(text, action + 1);
        struct store store = {.clause = {action + 1, end},
                              .names = clause->target_list,
                              .name_count = clause->n_target_list,
                              .overriding = clause->override};
        for (size_t i = source_only.count; i-- > 0;)
            store.merge_source =
                source_only.items[i]->name_visible ? source_only.items[i] : store.merge_source;
        insert_analyse(write, store, NULL, clause->values, clause->n_values);
    } else if (clause->command_type == PG_QUERY__CMD_TYPE__CMD_NOTHING) {
        end++;
    } else {
        write->deletes = true;
    }
    level->visible = both;
    return end;
}

void merge_analyse(struct write *write, const PgQuery__MergeStmt *node)
{
    struct level *level = write->level;
    struct text *text = level->text;
    size_t on = from_analyse(level, &node->source_relation, 1, write->target->range.end + 1);
    struct item *source = level->visible.items[level->visible.count - 1];
    source->in_join = true;
    if (source->name && strcmp(source->name, write->target->name) == 0)
        refuse(text, NO_POSITION, "42712", "syntax", "name \"%s\" specified more than once",
               source->name);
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
    bool all_taken = false;
    for (size_t i = 0; i < node->n_merge_when_clauses && !text->analysis->refused; i++) {
        const PgQuery__MergeWhenClause *clause = node->merge_when_clauses[i]->merge_when_clause;
        if (clause->match_kind == MERGE_WHEN(NOT_MATCHED_BY_SOURCE)) {
            if (join->type != PG_QUERY__JOIN_TYPE__JOIN_FULL)
                mask_join(join);
            /* The server cannot see this mistake once every such clause has a condition. */
            if (all_taken)
                refuse(text, NO_POSITION, SQLSTATE_SYNTAX, "syntax",
                       "unreachable WHEN clause specified after unconditional WHEN clause");
            all_taken = !clause->condition;
        }
        at = analyse_when(write, clause, at, target_only, source_only);
    }
}
