#include "rewrite/analyse/conditions.h"

#include <string.h>

#include "rewrite/analyse/expression.h"
#include "rewrite/analyse/operators.h"
#include "rewrite/text/layout.h"

static void note_join_key(const struct value *left, const struct value *right)
{
    if (left->item && right->item && left->item != right->item)
        left->item->has_plain_join_key = right->item->has_plain_join_key = true;
}

static bool has_filtered_table(struct item_set items)
{
    for (size_t i = 0; i < items.count; i++) {
        if (items.items[i]->kind == ITEM_TABLE && (items.items[i]->holds & HOLDS_SECRETS))
            return true;
    }
    return false;
}

static void record(struct condition condition)
{
    struct level *level = condition.level;
    struct analysis *analysis = level->text->analysis;
    struct value *value = &condition.value;
    /*
     * The planner tests a volatile condition on rows, even once it has folded all columns away. And
     * it tests one whose cost has overflowed ahead of the filter.
     */
    if (value_has(value, TRAIT_FAILS) &&
        (value_has(value, TRAIT_VOLATILE) ||
         (value_has(value, TRAIT_VAST) && !value->is_surely_joined))) {
        if (!has_filtered_table(level_own_items(level, value->reads)))
            value->reads = set_union(analysis, value->reads, level_visible_items(level));
        value->comparison = value->fields = value->match = NULL;
        value->is_semi_join = false;
        value_may_fail(value);
    }
    /* In a subquery that becomes a join, it can be tested at the scan of an outer table. */
    if (value_has(value, TRAIT_FAILS))
        value->feeds = set_union(analysis, value->feeds, level_outer_items(level, value->reads));
    if (value->comparison && value->comparison->is_equality && !value_has(value, TRAIT_FAILS))
        condition.equal = value->comparison->operands;
    if (condition.equal)
        note_join_key(&condition.equal[0], &condition.equal[1]);
    bool late = condition.clause == IN_HAVING && level->is_outermost;
    clause_evaluates(level, value, late ? LATE : AS_CONDITION);
    /* One in which something can fail on the rows around it gets a guard, and so is no join. */
    if (value->is_semi_join && condition.clause == IN_WHERE &&
        !level_own_items(level, value->feeds).count) {
        struct level *rows = (value->parts ? value->parts : value)->rows;
        if (rows)
            *(value->parts ? &rows->is_anti_join : &rows->is_semi_join) = true;
    }

    struct condition *kept = ARENA_NEW(analysis->arena, struct condition);
    *kept = condition;
    kept->clock = ++analysis->clock;
    LIST_ADD(analysis->arena, analysis->conditions, kept);
}

static void split(struct condition condition, const Node *node)
{
    struct text *text = condition.level->text;
    if (!NODE_IS(node, BOOL_EXPR) ||
        node->bool_expr->boolop != PG_QUERY__BOOL_EXPR_TYPE__AND_EXPR) {
        condition.node = node;
        condition.value = expression_as_truth(condition.level, node);
        record(condition);
        return;
    }
    const PgQuery__BoolExpr *all = node->bool_expr;
    struct ranges parts = layout_boolean_parts(text, condition.range, all);
    for (size_t i = 0; i < parts.count; i++) {
        condition.range = parts.items[i];
        split(condition, all->args[i]);
    }
}

static struct range analyse_clause(struct condition condition, const Node *node, size_t first)
{
    if (condition.level->text->analysis->refused)
        return (struct range){first, first};
    condition.range = layout_expression(condition.level->text, first, node);
    split(condition, node);
    return condition.range;
}

size_t conditions_where(struct level *level, const Node *node, struct range before)
{
    struct text *text = level->text;
    level->site = (struct filter_site){.range = before};
    if ((token_kind(text, before.end) == TOKEN(WHERE)) != (node != NULL))
        refuse_not_understood(text, "WHERE is not where it was expected");
    if (NODE_IS(node, CURRENT_OF_EXPR)) {
        level->site.unavailable = true;
        return before.end + 4; /* WHERE CURRENT OF name */
    }
    if (node) {
        level->site.has_condition = true;
        level->site.range = analyse_clause((struct condition){.clause = IN_WHERE, .level = level},
                                           node, before.end + 1);
    }
    return level->site.range.end;
}

size_t conditions_on(struct level *level, const struct join *join, const Node *node, size_t first)
{
    if (token_kind(level->text, first - 1) != TOKEN(ON))
        refuse_not_understood(level->text, "ON is not where it was expected");
    return analyse_clause((struct condition){.clause = IN_ON, .level = level, .join = join}, node,
                          first)
        .end;
}

size_t conditions_having(struct level *level, const Node *node, size_t first)
{
    return analyse_clause((struct condition){.clause = IN_HAVING, .level = level}, node, first).end;
}

void conditions_using(struct level *level, const struct join *join, struct value sides[2])
{
    struct value computed[] = {sides[0], sides[1]};
    for (size_t i = 0; i < COUNT_OF(computed); i++)
        computed[i].traits &= ~(unsigned)TRAIT_FAILS;
    level->has_merged_column = true;
    size_t equalities = level->text->analysis->equalities;
    struct value alone =
        operators_compare(level->text, "=", &computed[0], &computed[1], NO_POSITION);
    level->text->analysis->equalities = equalities;
    struct value value = operators_compare(level->text, "=", &sides[0], &sides[1], NO_POSITION);
    /* A cast that fails on one side would be computed at the scan of the other. */
    if (value_has(&alone, TRAIT_FAILS))
        value_may_fail(&value);
    struct condition condition = {.clause = IN_USING,
                                  .level = level,
                                  .join = join,
                                  .value = value,
                                  .fails_in_cast = value_has(&alone, TRAIT_CARRIED) &&
                                                   sides[0].type && sides[1].type};
    if (!value_has(&value, TRAIT_FAILS)) {
        struct value *kept = arena_alloc(level->text->analysis->arena, 2, sizeof *kept);
        condition.equal = memcpy(kept, sides, 2 * sizeof *kept);
    }
    record(condition);
}
