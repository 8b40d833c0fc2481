#include "rewrite/protect/fence.h"

#include "rewrite/protect/current_of.h"

/* In a fence, FOR UPDATE marks rows as they are read, and WHERE CURRENT OF takes the last. */
static bool may_hold_a_cursors_row(const struct item *item)
{
    return item->level->is_outermost && current_of_may_name(item->level->text->analysis);
}

bool fence_is_possible(const struct item *item)
{
    return item->kind != ITEM_TABLE || (!item->needs_identity && !item->is_target &&
                                        !item_shares_name(item) && !may_hold_a_cursors_row(item));
}

static bool has_failing_column(const struct item *item)
{
    for (size_t i = 0; i < item->columns.count; i++) {
        if (value_has(&item->columns.items[i].value, TRAIT_FAILS))
            return true;
    }
    return false;
}

/* A subquery's own expressions cost nothing to the planner, so they may precede any filter. */
static bool can_fence_within(const struct item *item)
{
    if (!item->merged || !has_failing_column(item) || (item->cte && item->cte->use_count > 1))
        return false;
    bool has_secrets = false;
    for (size_t i = 0; i < item->merged->items.count; i++) {
        const struct item *inner = item->merged->items.items[i];
        has_secrets |= inner->holds & HOLDS_SECRETS;
        if ((inner->holds & HOLDS_SECRETS) && !fence_is_possible(inner))
            return false;
    }
    return has_secrets;
}

/*
 * A fence around `(SELECT code::int AS n, code FROM t)` would cast every row, also those that the
 * outer query's `code ~ '^[0-9]+$'` is there to keep away. So where a subquery computes something
 * that can fail, the fences go around its tables.
 */
static void fence_item(struct item *item)
{
    if (item->is_materialized || item->fenced || item->fenced_within)
        return;
    if (item->kind != ITEM_DERIVED || !can_fence_within(item)) {
        item->fenced = true;
        return;
    }
    item->fenced_within = true;
    for (size_t i = 0; i < item->merged->items.count; i++) {
        struct item *inner = item->merged->items.items[i];
        if (inner->holds & HOLDS_SECRETS)
            fence_item(inner);
    }
}

void fence_derived(struct item_set items)
{
    for (size_t i = 0; i < items.count; i++) {
        if (items.items[i]->kind == ITEM_DERIVED)
            fence_item(items.items[i]);
    }
}

void fence_whole(struct item_set items)
{
    for (size_t i = 0; i < items.count; i++)
        items.items[i]->fenced |= items.items[i]->kind == ITEM_DERIVED;
}

bool fence_costly_items(struct analysis *analysis, bool apply)
{
    bool all = true;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct level *level = analysis->levels.items[i];
        for (size_t n = 0; n < level->items.count; n++) {
            struct item *item = level->items.items[n];
            bool is_scan = item->kind == ITEM_TABLE ||
                           (item->relation && item->relation->access != ACCESS_VIEW);
            if (!is_scan || !(item->holds & HOLDS_COSTLY_FILTER))
                continue;
            all &= fence_is_possible(item);
            item->fenced |= apply && fence_is_possible(item);
        }
    }
    return all;
}
