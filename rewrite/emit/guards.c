#include "rewrite/emit/guards.h"

#include <string.h>

#include "rewrite/emit/edits.h"
#include "rewrite/model/filter.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/layout.h"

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
    struct analysis *analysis = condition->level->text->analysis;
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
    return sql_take(analysis, &guard);
}

static bool has_own_cast_to_boolean(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->casts.count; i++) {
        const struct cast *cast = &catalog->casts.items[i];
        if (cast->id >= FIRST_USER_OID && cast->target == TYPE_BOOL && cast->context != 'e')
            return true;
    }
    return false;
}

static void wrap_in_case(const struct condition *condition, struct range range, const char *test)
{
    struct text *text = condition->level->text;
    /* The server would put such a cast around the CASE, where the verifier finds it unguarded. */
    bool casts = range.first == condition->range.first && range.end == condition->range.end &&
                 has_own_cast_to_boolean(text->analysis->catalog);
    edit_wrap(text, range, sql_printf(text->analysis, "CASE WHEN %s THEN (", test),
              casts ? ") AND true END" : ") END");
}

/* As with CASE, the planner then runs nothing on statistics, and derives nothing. */
static void conceal(const struct condition *condition)
{
    edit_wrap(condition->level->text, condition->range, "COALESCE((", "), false)");
}

static void guard_whole(const struct condition *condition)
{
    struct item_set items = condition_own(condition, condition->value.reads);
    const char *guard = guard_for(condition, items);
    for (size_t i = 0; i < items.count; i++)
        items.items[i]->guarded_failures += is_guarded(items.items[i]);
    if (*guard)
        wrap_in_case(condition, condition->range, guard);
    else
        conceal(condition);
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
        if (!value_has(operand, TRAIT_FAILS) ||
            (condition->guard == GUARD_COST && !value_has(operand, TRAIT_COSTLESS)))
            continue;
        const char *guard = guard_for(condition, condition_own(condition, operand->reads));
        wrap_in_case(condition, ranges.items[i], *guard ? guard : DEARER_THAN_A_FILTER);
    }
}

static const char *depth_test(struct analysis *analysis, const char *pattern)
{
    return sql_printf(analysis,
                      "CASE WHEN pg_catalog.jsonb_path_exists(%s, 'strict $.**{%d}') THEN "
                      "pg_catalog.concat('a JSON pattern nested %d levels deep')::boolean END",
                      pattern, JSON_PATTERN_DEPTH, JSON_PATTERN_DEPTH);
}

/* The copies hold what has been put around the operands: their guards, filters and types. */
static const char *gate_for(const struct condition *condition)
{
    const struct text *text = condition->level->text;
    const struct comparison *comparison = condition->value.comparison;
    struct ranges operands = layout_operands(text, condition->range, comparison->node);
    struct buf gate = {0};
    for (size_t i = 0; i < condition->gated.count && operands.count == comparison->count; i++) {
        size_t at = condition->gated.items[i];
        const char *copy = sql_edited(text, operands.items[at]);
        buf_printf(&gate, "%s%s", i ? ", " : "",
                   comparison->operands[at].is_json_pattern ? depth_test(text->analysis, copy)
                                                            : copy);
    }
    return sql_printf(text->analysis, " AND pg_catalog.num_nulls(%s) IS NOT NULL",
                      sql_take(text->analysis, &gate));
}

static void add_prefix_range(struct text *text, const struct hidden_bound *bound)
{
    struct analysis *analysis = text->analysis;
    char *next = arena_strdup(analysis->arena, bound->prefix);
    next[strlen(next) - 1]++;
    const char *mark = bound->order == BYTE_ORDER_BY_PATTERN_OPS ? "~" : "";
    const char *collate = bound->order == BYTE_ORDER_BY_COLLATE ? " COLLATE pg_catalog.\"C\"" : "";
    const char *column = sql_copy(text, bound->column);
    edit_respell(text, bound->like, "(",
                 sql_printf(analysis, " AND %s %s>=%s (SELECT %s)%s AND %s %s<%s (SELECT %s)%s)",
                            column, mark, mark, sql_literal(analysis, bound->prefix), collate,
                            column, mark, mark, sql_literal(analysis, next), collate));
}

static void hide_bound(struct text *text, const struct hidden_bound *bound)
{
    const struct value *value = bound->value;
    const char *type = bound->type ? sql_type(text->analysis, bound->type) : NULL;
    /* A cast would round a parameter that is declared with a wider type. */
    if (type && value->is_parameter)
        edit_respell(text, bound->range, "COALESCE(",
                     sql_printf(text->analysis, ", NULL::%s)", type));
    else if (type)
        edit_respell(text, bound->range, "CAST(", sql_printf(text->analysis, " AS %s)", type));
    /* CASE leaves the operand where it is, with its cost, its COLLATE and its time of failing. */
    if (value->reads.count || value->is_row || value_has(value, TRAIT_FAILS))
        edit_respell(text, bound->range, "CASE WHEN (SELECT true) THEN ", " END");
    else
        edit_respell(text, bound->range, "(SELECT ", ")");
    if (bound->prefix && *bound->prefix)
        add_prefix_range(text, bound);
}

const char *emit_condition(const struct condition *condition)
{
    struct text *text = condition->level->text;
    for (size_t i = 0; i < condition->hidden_bounds.count; i++)
        hide_bound(text, &condition->hidden_bounds.items[i]);
    if (condition->guard == GUARD_OPERANDS || condition->guard == GUARD_COST)
        guard_operands(condition);
    else if (condition->guard == GUARD_WHOLE)
        guard_whole(condition);
    /* The planner moves a HAVING condition into WHERE, unless it holds an aggregate. */
    else if (condition->guard == GUARD_GROUPS)
        wrap_in_case(condition, condition->range, "pg_catalog.count(*) IS NOT NULL");
    if (condition->is_concealed)
        conceal(condition);
    const char *gate = condition->gated.count ? gate_for(condition) : "";
    if (*gate && !condition_is_in_outer_join(condition))
        edit_wrap(text, condition->range, "(", sql_printf(text->analysis, ")%s", gate));
    return condition_is_in_outer_join(condition) ? gate : "";
}
