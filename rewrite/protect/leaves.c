/*
 * Protects each test in an OR on its own. The planner takes an OR apart, for the indexes of its
 * arms and for a join key that each of them repeats, and it can do neither inside a guard.
 *
 * A guard for only the leaf's own tables would not do. In
 *
 *     SELECT FROM people p WHERE p.email <> 'guess' OR (SELECT 1 / 0) = 1
 *
 * the leaf reads no table, and a hidden row decides whether it is reached. So a leaf's guard tests
 * every table of the OR. What is under NOT is one leaf, since only there do false and null differ.
 */
#include "rewrite/protect/leaves.h"

#include "rewrite/protect/bounds.h"
#include "rewrite/protect/fence.h"
#include "rewrite/protect/gate.h"
#include "rewrite/protect/patterns.h"
#include "rewrite/text/layout.h"

enum {
    MOST_SHORTCUTS = 8 /* each is copied into every later leaf that has a gate */
};

static bool is_and_or(const struct condition *part)
{
    return part->value.parts && NODE_IS(part->node, BOOL_EXPR) &&
           part->node->bool_expr->boolop != PG_QUERY__BOOL_EXPR_TYPE__NOT_EXPR;
}

/* What reads an outer row may fail on one for which another arm holds. */
static bool gate_leaf(struct condition *leaf)
{
    const struct comparison *comparison = leaf->value.comparison;
    if (!leaf->value.reads.count && !value_has(&leaf->value, TRAIT_SUBQUERY))
        return leaf->is_gated_whole = gate_can_hold(leaf, &leaf->value);
    for (size_t i = 0; comparison && i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        /* A shortcut's CASE would make a text of an untyped operand. */
        if (value_has(operand, TRAIT_FAILS) &&
            (operand->reads.count || (leaf->shortcuts && operand->type == TYPE_UNKNOWN)))
            return false;
    }
    return comparison && gate_add(leaf);
}

static void protect_leaf(struct condition *whole, const struct condition *part, bool may_gate)
{
    struct arena *arena = whole->level->text->analysis->arena;
    struct condition *leaf = ARENA_NEW(arena, struct condition);
    *leaf = *part;
    LIST_ADD(arena, whole->leaves, leaf);
    if (!value_has(&leaf->value, TRAIT_FAILS) || (may_gate && gate_leaf(leaf))) {
        /* The planner would take a gated leaf apart, and reach what its gate has skipped. */
        leaf->is_concealed = !bounds_hide(leaf) || leaf->is_gated_whole;
        return;
    }
    leaf->guard = GUARD_WHOLE;
    leaf->key = may_gate ? patterns_find_key(leaf) : NULL;
    fence_derived(condition_own(whole, whole->value.reads));
}

/* In `$1 = '' OR id = $1::int` the cast is not reached when it would fail, nor may its gate be. */
static bool add_shortcut(struct condition *group, const struct condition *part)
{
    size_t count = group->shortcuts ? group->shortcuts->count + 1 : 1;
    if (part->value.reads.count || !value_is_repeatable(&part->value) || count > MOST_SHORTCUTS)
        return false;
    struct shortcut *shortcut = ARENA_NEW(group->level->text->analysis->arena, struct shortcut);
    *shortcut = (struct shortcut){
        part->range, group->node->bool_expr->boolop == PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR, count,
        group->shortcuts};
    group->shortcuts = shortcut;
    return true;
}

static void protect_parts(struct condition *whole, struct condition group, bool may_gate)
{
    const PgQuery__BoolExpr *node = group.node->bool_expr;
    struct ranges ranges = layout_boolean_parts(whole->level->text, group.range, node);
    for (size_t i = 0; i < ranges.count; i++) {
        struct condition part = group;
        part.node = node->args[i];
        part.range = ranges.items[i];
        part.value = group.value.parts[i];
        if (is_and_or(&part))
            protect_parts(whole, part, may_gate);
        else
            protect_leaf(whole, &part, may_gate);
        if (!condition_own(whole, part.value.reads).count)
            may_gate = may_gate && add_shortcut(&group, &part);
    }
}

bool leaves_protect(struct condition *condition)
{
    if (!is_and_or(condition) || value_has(&condition->value, TRAIT_VOLATILE))
        return false;
    struct condition group = *condition;
    group.whole = condition;
    group.is_concealed = false;
    protect_parts(condition, group, true);
    return true;
}
