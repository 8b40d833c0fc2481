/*
 * Guarantees that no condition which can fail, or has an effect, is tested on a hidden row. It
 * assumes that analysis has marked every such expression, and that no hidden row leaves its scan,
 * which emit/filters.c sees to.
 *
 * A filter alone leaks, because the planner may test the client's condition first:
 *
 *     SELECT FROM customers WHERE id = 3 AND email::int = 1
 *     -- ERROR: invalid input syntax for type integer: "<another tenant's email>"
 *
 * This file decides what each condition needs, and emit/guards.c writes it:
 *
 *   a guard   CASE WHEN <filter> THEN <condition> END, for the tables that it can name;
 *   a fence   (SELECT * FROM <item> OFFSET 0), for a subquery or view, whose tables it cannot;
 *   a gate    for an operand that reads no row, so that the condition keeps its index.
 *
 * An OR gets these for each test in it from leaves.c, and a guarded match gets a key from
 * patterns.c.
 */
#include "rewrite/protect/protect.h"

#include "rewrite/model/write.h"
#include "rewrite/protect/bounds.h"
#include "rewrite/protect/current_of.h"
#include "rewrite/protect/fence.h"
#include "rewrite/protect/full_join.h"
#include "rewrite/protect/gate.h"
#include "rewrite/protect/gate_place.h"
#include "rewrite/protect/joins.h"
#include "rewrite/protect/leaves.h"
#include "rewrite/protect/patterns.h"
#include "rewrite/text/layout.h"

struct protection {
    struct analysis *analysis;
    unsigned holds; /* of every item in the statement */
};

static bool is_join_key(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    if (!comparison || !comparison->is_equality)
        return false;
    struct item_set left = condition_own(condition, comparison->operands[0].reads);
    struct item_set right = condition_own(condition, comparison->operands[1].reads);
    struct analysis *analysis = condition->level->text->analysis;
    /* A side may belong to an outer query, which EXISTS turns into a join with this one. */
    return comparison->operands[0].reads.count && comparison->operands[1].reads.count &&
           (left.count || right.count) &&
           set_union(analysis, left, right).count == left.count + right.count;
}

static bool lacks_other_join_key(const struct condition *condition)
{
    struct item_set items = condition_own(condition, condition->value.reads);
    for (size_t i = 0; i < items.count; i++) {
        if (!items.items[i]->has_plain_join_key)
            return true;
    }
    return false;
}

/* In `created > now() - $1`, what can fail reads no row: only whether it runs could tell. */
static bool fails_apart_from_rows(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    for (size_t i = 0; comparison && i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) && condition_own(condition, operand->reads).count)
            return false;
    }
    return comparison != NULL;
}

static bool keeps_join_key(const struct protection *protection, const struct condition *condition)
{
    bool is_full = full_join_holds(condition);
    if (!(is_full && condition->value.fields) &&
        (!is_join_key(condition) || fails_apart_from_rows(condition)))
        return false;
    if (!(protection->holds & HOLDS_COSTLY_FILTER))
        return true;
    /* A full join cannot be planned without one. */
    if (is_full)
        return fence_costly_items(protection->analysis, false) || full_join_keep(condition);
    return lacks_other_join_key(condition) && fence_costly_items(protection->analysis, false);
}

/* Such a condition stays as it is for an index to use, where that can be made safe. */
static enum guard protect_row_free_failure(const struct protection *protection,
                                           struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    unsigned met = comparison->is_equality
                       ? protection->holds
                       : items_holdings(condition_own(condition, condition->value.reads));
    if ((met & HOLDS_COSTLY_FILTER) || gate_is_needed(condition))
        return gate_add(condition) ? NO_GUARD : GUARD_WHOLE;
    /* A scan tests its cheapest conditions first, and a plain filter is as cheap as they come. */
    for (size_t i = 0; i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) && value_has(operand, TRAIT_COSTLESS) &&
            operand->type == TYPE_UNKNOWN)
            return GUARD_WHOLE;
        /* What fails may be the array that IN makes of its items, which has no text to wrap. */
        if (value_has(operand, TRAIT_FAILS) && value_has(operand, TRAIT_IN_PLACE) &&
            comparison->node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_IN)
            return GUARD_WHOLE;
    }
    return GUARD_COST;
}

/* Whether fencing the costly filters would leave no scan of hidden rows for it to be tested at. */
static bool meets_only_costly_scans(const struct condition *condition)
{
    struct item_set items = condition_own(condition, condition->value.reads);
    struct item_set feeds = condition_own(condition, condition->value.feeds);
    for (size_t i = 0; i < items.count; i++) {
        const struct item *item = items.items[i];
        if ((item->holds & HOLDS_SECRETS) && !set_contains(feeds, item) &&
            (item->kind != ITEM_TABLE || !(item->holds & HOLDS_COSTLY_FILTER)))
            return false;
    }
    return fence_costly_items(condition->level->text->analysis, false);
}

/* Returns one that cannot be fenced, or NULL. */
static const struct item *fence_tables(struct item_set items, bool apply)
{
    for (size_t i = 0; i < items.count; i++) {
        struct item *item = items.items[i];
        if (item->kind != ITEM_TABLE || !(item->holds & HOLDS_SECRETS))
            continue;
        if (!fence_is_possible(item))
            return item;
        item->fenced |= apply;
    }
    return NULL;
}

/*
 * USING has no text to guard, so whatever it can fail on is fenced. If it can still fail then, so
 * is each table to which another equality could carry it.
 */
static void protect_using(const struct condition *condition)
{
    struct level *level = condition->level;
    struct analysis *analysis = level->text->analysis;
    struct item_set items = condition_own(condition, condition->value.feeds);
    struct item_set all = {level->items.items, level->items.count};
    bool is_carried = analysis->equalities > 1;
    bool is_in_outer_join;
    bool can_fence_all =
        !level->has_semi_join && !gate_host(level, &is_in_outer_join) && !fence_tables(all, false);
    bool is_within = (!is_carried || can_fence_all) && meets_only_costly_scans(condition);
    if (is_within) {
        fence_derived(items);
        fence_costly_items(analysis, true);
    } else {
        fence_whole(items);
    }
    const struct item *unsafe = fence_tables(items, true);
    if (is_carried && (is_within || condition->fails_in_cast)) {
        fence_derived(all);
        unsafe = can_fence_all ? fence_tables(all, true) : condition->join->right;
    }
    if (unsafe)
        refusal_hint(refuse(level->text, token_offset(level->text, unsafe->range.first),
                            SQLSTATE_NOT_SUPPORTED, "join-using",
                            "USING or NATURAL cannot compare these types safely here"),
                     "Write the join's condition with ON.");
}

/* Whether a condition that can fail needs nothing, because no hidden row can reach it. */
static bool is_out_of_reach(const struct protection *protection, const struct condition *condition)
{
    const struct value *value = &condition->value;
    struct item_set items = condition_own(condition, value->reads);
    /* One that reads no row of its level is tested once, before the level's scans. */
    if (!items.count)
        return !value_has(value, TRAIT_SUBQUERY);
    if (value_has(value, TRAIT_CARRIED))
        return false;
    /* As a join it meets only filtered rows; as a test it is dearer than a plain filter. */
    if (value->is_semi_join)
        return condition->clause == IN_WHERE && !condition_own(condition, value->feeds).count &&
               (value->is_surely_joined || !(items_holdings(items) & HOLDS_COSTLY_FILTER));
    /* An equality can be carried to another table, and so can any part of an OR or a NOT. */
    return !(items_holdings(items) & HOLDS_SECRETS) && !value_has(value, TRAIT_SUBQUERY) &&
           !(protection->holds & HOLDS_COSTLY_FILTER) && !value_has(value, TRAIT_COSTLESS);
}

/* Merged into an outer query, it would be estimated on the statistics of that one's tables. */
static bool may_meet_outer_samples(const struct condition *condition)
{
    const struct value *value = &condition->value;
    return (items_holdings(level_outer_items(condition->level, value->reads)) & HOLDS_SECRETS) &&
           !value->is_semi_join && condition->clause != IN_USING &&
           (!value->comparison || !condition_own(condition, value->reads).count);
}

/* Marks the fences that a condition needs, and returns the guard that it needs besides. */
static enum guard choose(const struct protection *protection, struct condition *condition)
{
    if (condition->clause == IN_HAVING)
        return value_has(&condition->value, TRAIT_FAILS | TRAIT_BOUND) ? GUARD_GROUPS : NO_GUARD;
    /* USING has no text in which to hide the bound inside a subquery's boolean column. */
    if (condition->clause == IN_USING && value_has(&condition->value, TRAIT_BOUND))
        fence_whole(condition_own(condition, condition->value.reads));
    if (!value_has(&condition->value, TRAIT_FAILS))
        return NO_GUARD;
    if (is_out_of_reach(protection, condition)) {
        condition->is_concealed |= may_meet_outer_samples(condition);
        return NO_GUARD;
    }
    if (condition->clause == IN_USING) {
        protect_using(condition);
        return NO_GUARD;
    }
    if (leaves_protect(condition))
        return GUARD_LEAVES;
    fence_derived(condition_own(condition, condition->value.feeds));
    if (keeps_join_key(protection, condition)) {
        gate_add_for_join(condition);
        fence_costly_items(protection->analysis, true);
        return GUARD_OPERANDS;
    }
    if (!fails_apart_from_rows(condition) && gate_add_for_range(condition))
        return GUARD_OPERANDS;
    enum guard guard = fails_apart_from_rows(condition)
                           ? protect_row_free_failure(protection, condition)
                           : GUARD_WHOLE;
    if (guard == GUARD_WHOLE) {
        fence_derived(condition_own(condition, condition->value.reads));
        condition->key = patterns_find_key(condition);
    }
    return guard;
}

/* Under an outer join or a grouping set, a view's columns are computed at its tables' scans. */
static bool computes_at_scans(const struct item *item)
{
    bool merges = item->level->write && NODE_IS(item->level->write->node, MERGE_STMT);
    return item->feeds_failure &&
           (item->nullable_since || item->level->has_grouping_sets || merges);
}

void protect_statement(struct analysis *analysis)
{
    struct protection protection = {.analysis = analysis};
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        protection.holds |= items_holdings((struct item_set){items->items, items->count});
        for (size_t n = 0; n < items->count; n++) {
            struct item *item = items->items[n];
            item->fenced |= item->is_opaque && (analysis->early_failures > item->guarded_failures ||
                                                computes_at_scans(item));
        }
    }
    current_of_hide_unfiltered_scans(analysis);
    for (size_t i = 0; (protection.holds & HOLDS_SECRETS) && i < analysis->conditions.count; i++) {
        struct condition *condition = analysis->conditions.items[i];
        condition->guard = choose(&protection, condition);
        if (condition->guard < GUARD_WHOLE && condition->clause != IN_USING &&
            !bounds_hide(condition))
            condition->is_concealed = true;
    }
    current_of_check_fences(analysis);
    joins_find_parents(analysis);
    joins_hide_tenant(analysis);
}
