#include "rewrite/sql/fence.h"

#include "rewrite/sql/conditions.h"
#include "rewrite/sql/current_of.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/filter.h"
#include "rewrite/sql/layout.h"

/* In a fence, FOR UPDATE marks rows as they are read, and WHERE CURRENT OF takes the last. */
static bool may_hold_a_cursors_row(const struct item *item)
{
    return item->level->is_outermost && current_of_may_name(item->level->text->job);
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

bool fence_costly_items(struct job *job, bool apply)
{
    bool all = true;
    for (size_t i = 0; i < job->levels.count; i++) {
        const struct level *level = job->levels.items[i];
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

static size_t position_of(const struct item *item)
{
    size_t position = 0;
    while (item->level->items.items[position] != item)
        position++;
    return position;
}

/* Whether testing a condition inside an item's fence as well leaves the result the same. */
static bool may_copy(const struct condition *condition, const struct item *item)
{
    const struct value *value = &condition->value;
    if (condition->level != item->level || condition->clause > IN_ON ||
        value_has(value, TRAIT_FAILS) || !value_is_repeatable(value) || condition->is_concealed)
        return false;
    struct item_set items = level_own_items(condition->level, value->reads);
    if (items.count != 1 || items.items[0] != item)
        return false;
    const struct join *join = condition->join;
    if (join && join->type != PG_QUERY__JOIN_TYPE__JOIN_INNER) {
        /* An outer join's ON removes no row of a side that it preserves. */
        bool on_right = position_of(item) >= join->first_right_item;
        if (join->type !=
            (on_right ? PG_QUERY__JOIN_TYPE__JOIN_LEFT : PG_QUERY__JOIN_TYPE__JOIN_RIGHT))
            return false;
    }
    /* A row dropped below an outer join comes back as nulls, which the original has to reject. */
    return !condition_can_null(condition, item) ||
           (value->comparison && value->comparison->is_strict &&
            value->comparison->operands[0].item == item);
}

/*
 * For `v.id = 4`, where v is fenced within and its id is just this item's: the same test in the
 * item's own names. NULL for any other condition.
 */
static const char *pass_inwards(const struct condition *condition, const struct item *item)
{
    const struct comparison *comparison = condition->value.comparison;
    /* What is added to a LIKE lies around all of it, so its right half cannot be copied. */
    if (!comparison || !comparison->is_strict || !item->name ||
        comparison->node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_LIKE)
        return NULL;
    const struct value *left = &comparison->operands[0];
    if (!left->item || !left->item->fenced_within || !may_copy(condition, left->item))
        return NULL;
    for (size_t i = 1; i < comparison->count; i++) {
        if (comparison->operands[i].reads.count)
            return NULL;
    }
    const struct output *column = left->output;
    while (column && column->value.item != item)
        column = column->value.item->fenced_within ? column->value.passes : NULL;
    if (!column || outputs_find(item->columns, column->name) != column)
        return NULL;

    const struct text *text = condition->level->text;
    struct range rest = layout_strip_parentheses(text, condition->range);
    rest.first = token_at(text, comparison->node->location);
    return job_printf(text->job, "%s.%s %s", sql_name(text->job, item->name),
                      sql_name(text->job, column->name), sql_copy(text, rest));
}

/* Without copies of its safe conditions, a lookup by key would read all of the tenant's rows. */
void fence_add(struct job *job, const struct item *item)
{
    struct text *text = item->level->text;
    bool says_lateral = token_kind(text, item->range.first) == TOKEN(LATERAL_P);
    bool lateral = says_lateral || item->lateral_reads.count;
    bool changes_names = lateral && item->level->is_looked_past;
    struct buf tests = {0};
    if (item->kind == ITEM_TABLE)
        buf_printf(&tests, " WHERE %s", filter_for_item(item));
    for (size_t i = 0; i < job->conditions.count && !changes_names; i++) {
        const struct condition *condition = job->conditions.items[i];
        const char *test = may_copy(condition, item) ? sql_copy(text, condition->range)
                                                     : pass_inwards(condition, item);
        if (test)
            buf_printf(&tests, " %s (%s)", tests.length ? "AND" : "WHERE", test);
    }
    for (size_t i = 0; i < item->schemas.count; i++)
        edit_replace(text, item->schemas.items[i], "");
    /* Unlike a lateral subquery, a join has parts that cannot see the items before it. */
    if (changes_names && item->kind == ITEM_DERIVED && !says_lateral)
        refusal_hint(refuse(text, token_offset(text, item->range.first), SQLSTATE_NOT_SUPPORTED,
                            "hidden-name",
                            "a name in this join is also that of something before it"),
                     "Give each FROM item an alias of its own, and write it before its columns.");
    edit_wrap(text, item->range, lateral ? "LATERAL (SELECT * FROM " : "(SELECT * FROM ",
              job_printf(job, "%s OFFSET 0) AS %s", job_take(job, &tests),
                         item->name ? sql_name(job, item->name) : text_new_name(text, 'b')));
}
