#include "rewrite/write/merge_by_source.h"

#include <string.h>

#include "rewrite/analyse/columns.h"
#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

/* Makes an expression null, without evaluating it, on a row that is not the tenant's. */
static void mask(const struct item *target, struct range range)
{
    struct text *text = target->level->text;
    edit_wrap(text, range,
              sql_printf(text->analysis, "CASE WHEN %s THEN (", filter_for_item(target)), ") END");
}

/* In `a = b`, where one side reads the target and the other the source. Returns whether it is. */
static bool mask_key(const struct condition *condition, const struct item *target)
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

static void mask_columns(const struct item *target, const PgQuery__RowExpr *row)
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
static bool mask_row_key(const Node *node, const struct item *target)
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
void by_source_protect_join(struct join *join)
{
    const struct item *target = join->left;
    struct level *level = target->level;
    struct analysis *analysis = level->text->analysis;
    join->type = PG_QUERY__JOIN_TYPE__JOIN_FULL;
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

void by_source_filter_clause(const struct item *target, size_t when, struct range condition)
{
    struct text *text = target->level->text;
    if (condition.end)
        mask(target, condition);
    else
        edit_wrap(
            text, (struct range){when, token_find(text, when, TOKEN(THEN))}, "",
            sql_printf(text->analysis, " AND CASE WHEN %s THEN true END", filter_for_item(target)));
}

/* The server cannot see this mistake once every such clause has a condition. */
void by_source_check_order(const struct text *text, const PgQuery__MergeStmt *merge)
{
    bool all_taken = false;
    for (size_t i = 0; i < merge->n_merge_when_clauses; i++) {
        const PgQuery__MergeWhenClause *clause = merge->merge_when_clauses[i]->merge_when_clause;
        if (clause->match_kind != MERGE_WHEN(NOT_MATCHED_BY_SOURCE))
            continue;
        if (all_taken)
            refuse(text, NO_POSITION, SQLSTATE_SYNTAX, "syntax",
                   "unreachable WHEN clause specified after unconditional WHEN clause");
        all_taken = !clause->condition;
    }
}
