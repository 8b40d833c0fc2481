/*
 * A filter alone leaks: the planner may test the client's condition first, and an error would then
 * quote, or at least betray, another tenant's row. filter.c sees to it that no such row leaves its
 * scan. That leaves the conditions tested at the scan itself, and the planner's own use of them on
 * the table's statistics. For each condition that can fail there are two tools:
 *
 *   a guard   CASE WHEN <filter> THEN <condition> END, for the tables that it can name;
 *   a fence   (SELECT * FROM <item> OFFSET 0), for a subquery or view, whose tables it cannot.
 */
#include "rewrite/sql/protect.h"

#include "rewrite/sql/bounds.h"
#include "rewrite/sql/conditions.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/fence.h"
#include "rewrite/sql/filter.h"
#include "rewrite/sql/gate.h"
#include "rewrite/sql/layout.h"
#include "rewrite/sql/write.h"

struct protection {
    struct job *job;
    unsigned holds; /* of every item in the statement */
};

static struct item_set own(const struct condition *condition, struct item_set items)
{
    return level_own_items(condition->level, items);
}

static bool is_guarded(const struct item *item)
{
    return item->kind == ITEM_TABLE && (item->holds & HOLDS_SECRETS) && !item->fenced;
}

/* Where every row of the result pairs a child with its parent, that saves looking the parent up. */
static bool parent_vouches(const struct item *item, struct item_set guarded)
{
    return item->joined_parent && !item->level->has_outer_join &&
           set_contains(guarded, item->joined_parent) && is_guarded(item->joined_parent);
}

/* True of the tenant's rows of these tables, and of rows that an outer join made up. Or "". */
static const char *guard_for(const struct condition *condition, struct item_set items)
{
    struct job *job = condition->level->text->job;
    struct buf guard = {0};
    for (size_t i = 0; i < items.count; i++) {
        const struct item *item = items.items[i];
        if (!is_guarded(item))
            continue;
        buf_add_text(&guard, guard.length ? " AND " : "");
        /* Not the tenant column: that is null in a row that no one owns, too. */
        if (condition_can_null(condition, item))
            buf_printf(&guard, "(%s.tableoid IS NULL OR %s)", filter_item_name(item),
                       filter_for_item(item));
        else if (parent_vouches(item, items))
            buf_add_text(&guard, filter_by_joined_parent(item));
        else
            buf_add_text(&guard, filter_for_item(item));
    }
    return job_take(job, &guard);
}

static void wrap_in_case(const struct condition *condition, struct range range, const char *test)
{
    struct text *text = condition->level->text;
    edit_wrap(text, range, job_printf(text->job, "CASE WHEN %s THEN (", test), ") END");
}

/* As with CASE, the planner then runs nothing on statistics, and derives nothing. */
static void conceal(const struct condition *condition)
{
    edit_wrap(condition->level->text, condition->range, "COALESCE((", "), false)");
}

static void guard_whole(const struct condition *condition)
{
    struct item_set items = own(condition, condition->value.reads);
    const char *guard = guard_for(condition, items);
    for (size_t i = 0; i < items.count; i++)
        items.items[i]->guarded_failures += is_guarded(items.items[i]);
    if (*guard)
        wrap_in_case(condition, condition->range, guard);
    else
        conceal(condition);
}

static bool is_join_key(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    if (!comparison || !comparison->is_equality)
        return false;
    struct item_set left = own(condition, comparison->operands[0].reads);
    struct item_set right = own(condition, comparison->operands[1].reads);
    struct job *job = condition->level->text->job;
    /* A side may belong to an outer query, which EXISTS turns into a join with this one. */
    return comparison->operands[0].reads.count && comparison->operands[1].reads.count &&
           (left.count || right.count) &&
           set_union(job, left, right).count == left.count + right.count;
}

/* Dearer than any plain filter, so a scan tests it later; yet the same for every row. */
#define DEARER_THAN_A_FILTER "pg_catalog.now() IS NOT NULL"

/* Guards each side on its own, which leaves the equality for a hash, merge or index join. */
static void guard_operands(const struct condition *condition)
{
    const struct value *value = &condition->value;
    const struct comparison *comparison = value->fields ? value->fields : value->comparison;
    struct ranges ranges = (value->fields ? layout_fields : layout_operands)(
        condition->level->text, condition->range, comparison->node);
    for (size_t i = 0; i < ranges.count && i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (!value_has(operand, TRAIT_FAILS))
            continue;
        const char *guard = guard_for(condition, own(condition, operand->reads));
        wrap_in_case(condition, ranges.items[i], *guard ? guard : DEARER_THAN_A_FILTER);
    }
}

static bool lacks_other_join_key(const struct condition *condition)
{
    struct item_set items = own(condition, condition->value.reads);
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
        if (value_has(operand, TRAIT_FAILS) && own(condition, operand->reads).count)
            return false;
    }
    return comparison != NULL;
}

/* `a IS NULL OR b IS NULL`, which asks for the very rows that an outer join makes up. */
static bool asks_for_nulls(const Node *node)
{
    if (NODE_IS(node, NULL_TEST))
        return node->null_test->nulltesttype == PG_QUERY__NULL_TEST_TYPE__IS_NULL;
    if (!NODE_IS(node, BOOL_EXPR) || node->bool_expr->boolop != PG_QUERY__BOOL_EXPR_TYPE__OR_EXPR)
        return false;
    for (size_t i = 0; i < node->bool_expr->n_args; i++) {
        if (!asks_for_nulls(node->bool_expr->args[i]))
            return false;
    }
    return true;
}

static bool is_in_full_join(const struct condition *condition)
{
    return condition->join && condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL;
}

static bool reads_side_of(const struct condition *key, struct item_set reads)
{
    for (size_t i = key->join->first_item; i < key->join->end_item; i++) {
        if (set_contains(reads, key->level->items.items[i]))
            return true;
    }
    return false;
}

/* A condition above a full join can reduce it to one whose key the planner tests at a scan. */
static bool may_reduce(const struct condition *later, const struct condition *key)
{
    return later->level == key->level && later->clock > key->clock && later->join != key->join &&
           reads_side_of(key, later->value.reads) && !asks_for_nulls(later->node);
}

/* A strict test of one side's column. The reduced join can be planned without a key. */
static bool surely_reduces(const struct condition *later, const struct condition *key)
{
    const struct comparison *comparison = later->value.comparison;
    return later->clause == IN_WHERE && comparison && comparison->is_strict &&
           comparison->operands[0].item && reads_side_of(key, comparison->operands[0].reads) &&
           !value_has(&later->value, TRAIT_FAILS | TRAIT_IN_PLACE | TRAIT_EDITED | TRAIT_BOUND);
}

static bool has_no_conditions_above(const struct level *level)
{
    const struct write *write = level->parent ? level->parent->write : NULL;
    return level->is_outermost || (write && write->inserts && !level->defines);
}

/* Conceals from the planner whatever could reduce the join. Returns whether it could. */
static bool keep_full(struct job *job, const struct condition *key)
{
    if (!has_no_conditions_above(key->level))
        return false;
    for (size_t i = 0; i < job->conditions.count; i++) {
        const struct condition *later = job->conditions.items[i];
        if (may_reduce(later, key) &&
            (later->clause == IN_USING || is_in_full_join(later) || surely_reduces(later, key)))
            return false;
    }
    for (size_t i = 0; i < job->conditions.count; i++)
        job->conditions.items[i]->is_concealed |= may_reduce(job->conditions.items[i], key);
    for (size_t i = key->join->end_item; i < key->level->items.count; i++) {
        struct item *item = key->level->items.items[i];
        item->fenced |= item->kind == ITEM_DERIVED && reads_side_of(key, item->lateral_reads);
    }
    return true;
}

static bool keeps_join_key(const struct protection *protection, const struct condition *condition)
{
    bool is_full = is_in_full_join(condition);
    if (!(is_full && condition->value.fields) &&
        (!is_join_key(condition) || fails_apart_from_rows(condition)))
        return false;
    if (!(protection->holds & HOLDS_COSTLY_FILTER))
        return true;
    /* A full join cannot be planned without one. */
    if (is_full)
        return fence_costly_items(protection->job, false) || keep_full(protection->job, condition);
    return lacks_other_join_key(condition) && fence_costly_items(protection->job, false);
}

/* Such a condition stays as it is for an index to use. Returns whether that could be made safe. */
static bool protect_row_free_failure(const struct protection *protection,
                                     const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    struct ranges ranges =
        layout_operands(condition->level->text, condition->range, comparison->node);
    if (ranges.count != comparison->count)
        return false;
    unsigned met = comparison->is_equality ? protection->holds
                                           : items_holdings(own(condition, condition->value.reads));
    if ((met & HOLDS_COSTLY_FILTER) || gate_is_needed(condition))
        return gate_add(condition, ranges);
    /* A scan tests its cheapest conditions first, and a plain filter is as cheap as they come. */
    for (size_t i = 0; i < ranges.count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) && value_has(operand, TRAIT_COSTLESS) &&
            operand->type == TYPE_UNKNOWN)
            return false;
    }
    for (size_t i = 0; i < ranges.count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) && value_has(operand, TRAIT_COSTLESS))
            wrap_in_case(condition, ranges.items[i], DEARER_THAN_A_FILTER);
    }
    return true;
}

/* USING has no text to guard, so whatever it can fail on is fenced. */
static void protect_using(const struct protection *protection, const struct condition *condition)
{
    /* A subquery's failing column, even with fences within, could be tested at another's scan. */
    bool seals =
        (protection->holds & HOLDS_COSTLY_FILTER) && !fence_costly_items(protection->job, false);
    struct item_set items = own(condition, condition->value.feeds);
    for (size_t i = 0; i < items.count; i++) {
        struct item *item = items.items[i];
        if (item->fenced_within && seals)
            item->fenced = true;
        else if (item->fenced_within)
            fence_costly_items(protection->job, true);
        if (item->kind != ITEM_TABLE || !(item->holds & HOLDS_SECRETS))
            continue;
        item->fenced = true;
        if (!fence_is_possible(item))
            refusal_hint(refuse(condition->level->text,
                                token_offset(condition->level->text, item->range.first),
                                SQLSTATE_NOT_SUPPORTED, "join-using",
                                "USING or NATURAL cannot compare these types safely here"),
                         "Write the join's condition with ON.");
    }
}

/* Whether a condition that can fail needs nothing, because no hidden row can reach it. */
static bool is_out_of_reach(const struct protection *protection, const struct condition *condition)
{
    const struct value *value = &condition->value;
    struct item_set items = own(condition, value->reads);
    /* One that reads no row of its level is tested once, before the level's scans. */
    if (!items.count)
        return !value_has(value, TRAIT_SUBQUERY);
    /* As a join it meets only filtered rows; as a test it is dearer than a plain filter. */
    if (value->is_semi_join)
        return condition->clause == IN_WHERE && !own(condition, value->feeds).count &&
               (value->is_surely_joined || !(items_holdings(items) & HOLDS_COSTLY_FILTER));
    /* An equality can be carried to another table, and so can any part of an OR or a NOT. */
    return !(items_holdings(items) & HOLDS_SECRETS) && !value_has(value, TRAIT_SUBQUERY) &&
           !(protection->holds & HOLDS_COSTLY_FILTER) && !value_has(value, TRAIT_COSTLESS);
}

enum guard {
    NO_GUARD,
    GUARD_OPERANDS,
    GUARD_WHOLE,
    GUARD_GROUPS
};

/* Marks the fences that a condition needs, and returns the guard that it needs besides. */
static enum guard choose(const struct protection *protection, const struct condition *condition)
{
    if (condition->clause == IN_HAVING)
        return value_has(&condition->value, TRAIT_FAILS | TRAIT_BOUND) ? GUARD_GROUPS : NO_GUARD;
    /* USING has no text in which to hide the bound inside a subquery's boolean column. */
    if (condition->clause == IN_USING && value_has(&condition->value, TRAIT_BOUND))
        fence_whole(own(condition, condition->value.reads));
    if (!value_has(&condition->value, TRAIT_FAILS) || is_out_of_reach(protection, condition))
        return NO_GUARD;
    fence_derived(own(condition, condition->value.feeds));
    if (condition->clause == IN_USING) {
        protect_using(protection, condition);
        return NO_GUARD;
    }
    if (keeps_join_key(protection, condition) && gate_add_for_join(condition)) {
        fence_costly_items(protection->job, true);
        return GUARD_OPERANDS;
    }
    if (fails_apart_from_rows(condition) && protect_row_free_failure(protection, condition))
        return NO_GUARD;
    fence_derived(own(condition, condition->value.reads));
    return GUARD_WHOLE;
}

/* A subquery that GROUP BY or DISTINCT repeats must come out the same, with the same aliases. */
static void restart_names(struct job *job)
{
    job->names_made = 0;
}

/* All the fences are settled first, because a guard must leave out the tables that have one. */
static void protect_conditions(const struct protection *protection)
{
    struct job *job = protection->job;
    enum guard *guards = arena_alloc(job->arena, job->conditions.count, sizeof *guards);
    for (size_t i = 0; i < job->conditions.count && !job->refused; i++)
        guards[i] = choose(protection, job->conditions.items[i]);
    for (size_t i = 0; i < job->conditions.count && !job->refused; i++) {
        struct condition *condition = job->conditions.items[i];
        restart_names(job);
        if (guards[i] <= GUARD_OPERANDS && condition->clause != IN_USING && !bounds_hide(condition))
            condition->is_concealed = true;
        if (guards[i] == GUARD_OPERANDS)
            guard_operands(condition);
        else if (guards[i] == GUARD_WHOLE)
            guard_whole(condition);
        /* The planner moves a HAVING condition into WHERE, unless it holds an aggregate. */
        else if (guards[i] == GUARD_GROUPS)
            wrap_in_case(condition, condition->range, "pg_catalog.count(*) IS NOT NULL");
        if (condition->is_concealed)
            conceal(condition);
    }
}

void protect_statement(struct job *job)
{
    struct protection protection = {.job = job};
    for (size_t i = 0; i < job->levels.count; i++) {
        const struct item_list *items = &job->levels.items[i]->items;
        protection.holds |= items_holdings((struct item_set){items->items, items->count});
        for (size_t n = 0; job->early_failures && n < items->count; n++)
            items->items[n]->fenced |= items->items[n]->is_opaque;
    }
    if (!(protection.holds & HOLDS_SECRETS))
        return;
    protect_conditions(&protection);
    /* Inner levels come later in the list, and their edits have to be made first. */
    for (size_t i = job->levels.count; i-- > 0 && !job->refused;) {
        struct level *level = job->levels.items[i];
        restart_names(job);
        for (size_t n = 0; n < level->items.count; n++) {
            if (level->items.items[n]->fenced)
                fence_add(job, level->items.items[n]);
        }
        filter_level(level);
    }
}
