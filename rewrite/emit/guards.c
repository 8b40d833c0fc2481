#include "rewrite/emit/guards.h"

#include <string.h>

#include "common/words.h"
#include "rewrite/emit/edits.h"
#include "rewrite/emit/patterns.h"
#include "rewrite/emit/shortcuts.h"
#include "rewrite/model/filter.h"
#include "rewrite/model/safety.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/qualified_name.h"

/* Where every row of the result pairs a child with its parent, that saves looking the parent up. */
static bool parent_vouches(const struct item *item, struct item_set guarded)
{
    return item->joined_parent && !item->level->has_outer_join &&
           set_contains(guarded, item->joined_parent);
}

/* True of the tenant's rows of these tables, and of rows that an outer join made up. Or "". */
static const char *guard_for(const struct condition *condition, struct item_set items)
{
    struct analysis *analysis = condition->level->text->analysis;
    struct buf guard = {0};
    for (size_t i = 0; i < items.count; i++) {
        const struct item *item = items.items[i];
        if (!item_is_filtered_table(item))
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

/*
 * The planner takes a CASE to keep every second row, and would then join the whole of the next
 * table. Compared with 1, it gets the guess for an equality or a match that has no statistics.
 */
static void seem_selective(const struct condition *condition)
{
    const struct value *value = &condition->value;
    const char *match =
        value->match ? qualified_name_of(value->match->node->name, value->match->node->n_name).name
                     : "";
    bool selects = value->comparison
                       ? value->comparison->is_equality
                       : value->type == TYPE_BOOL && words_contain("~~ ~~* ~ ~* @@ %", match);
    if (selects && !condition->key && condition->level->items.count > 1)
        edit_wrap(condition->level->text, condition->range, "", "::integer = 1");
}

static void guard_whole(const struct condition *condition)
{
    const struct condition *whole = condition->whole ? condition->whole : condition;
    const char *guard = guard_for(condition, condition_own(whole, whole->value.reads));
    if (!*guard) {
        conceal(condition);
        return;
    }
    wrap_in_case(condition, condition->range, guard);
    seem_selective(condition);
}

static struct ranges operand_ranges(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    return (comparison->is_by_field ? layout_fields : layout_operands)(
        condition->level->text, condition->range, comparison->node);
}

/* Dearer than any plain filter, so a scan tests it later; yet the same for every row. */
#define DEARER_THAN_A_FILTER "pg_catalog.now() IS NOT NULL"

/* An outer query's subquery may hand its column over as a parameter, which costs nothing. */
static bool may_cost_nothing(const struct value *operand)
{
    for (size_t i = 0; i < operand->feeds.count; i++) {
        if (operand->feeds.items[i]->kind == ITEM_DERIVED)
            return true;
    }
    return value_has(operand, TRAIT_COSTLESS);
}

static bool meets_failure(const struct comparison *comparison, size_t index)
{
    bool meets = false;
    for (size_t i = 0; i < comparison->count; i++)
        meets |= i != index && value_has(&comparison->operands[i], TRAIT_FAILS);
    return meets;
}

/* Guards each side on its own, which leaves the equality for a hash, merge or index join. */
static void guard_operands(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    struct ranges ranges = operand_ranges(condition);
    for (size_t i = 0; i < ranges.count && i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) &&
            (condition->guard != GUARD_COST || may_cost_nothing(operand))) {
            const char *guard = guard_for(condition, condition_own(condition, operand->reads));
            wrap_in_case(condition, ranges.items[i], *guard ? guard : DEARER_THAN_A_FILTER);
        }
        /* The planner takes no two subqueries for the same. */
        if (condition->hides_key && operand->reads.count && meets_failure(comparison, i))
            wrap_in_case(condition, ranges.items[i], "(SELECT true)");
    }
}

static const char *depth_test(struct analysis *analysis, const char *pattern)
{
    return sql_printf(analysis,
                      "CASE WHEN pg_catalog.jsonb_path_exists(%s, 'strict $.**{%d}') THEN "
                      "pg_catalog.concat('a JSON pattern nested %d levels deep')::boolean END",
                      pattern, JSON_PATTERN_DEPTH, JSON_PATTERN_DEPTH);
}

/* The copy holds what has been put around the operand: its guard, filters and type. */
static const char *gated_copy(const struct condition *condition, struct range range)
{
    const char *is_reached = emit_leaf_is_reached(condition);
    if (is_reached)
        wrap_in_case(condition, range, is_reached);
    return sql_edited(condition->level->text, range);
}

/* Beside a constant, the planner makes a condition of a boolean, and reorders its AND and OR. */
static bool may_become_condition(const struct analysis *analysis,
                                 const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->count && !comparison->is_by_field; i++) {
        const struct type *type =
            catalog_base_entry(analysis->catalog, comparison->operands[i].type);
        if (type && !strchr("ABCPX", type->category))
            return false;
    }
    return true;
}

/* Each operand has its own, so that none waits for a table that only another reads. */
static const char *gate_for(const struct condition *condition)
{
    struct analysis *analysis = condition->level->text->analysis;
    const struct comparison *comparison = condition->value.comparison;
    struct buf gate = {0};
    if (condition->is_gated_whole)
        buf_add_text(&gate, sql_gate(analysis, gated_copy(condition, condition->range)));
    struct ranges operands =
        condition->gated.count ? operand_ranges(condition) : (struct ranges){0};
    for (size_t i = 0; i < condition->gated.count && operands.count == comparison->count; i++) {
        size_t at = condition->gated.items[i];
        if (may_become_condition(analysis, comparison))
            wrap_in_case(condition, operands.items[at], DEARER_THAN_A_FILTER);
        const char *copy = gated_copy(condition, operands.items[at]);
        if (comparison->operands[at].is_json_pattern)
            copy = depth_test(analysis, copy);
        buf_add_text(&gate, sql_gate(analysis, copy));
    }
    return sql_take(analysis, &gate);
}

static void add_prefix_range(struct text *text, const struct hidden_bound *bound)
{
    struct analysis *analysis = text->analysis;
    char *next = arena_strdup(analysis->arena, bound->prefix);
    next[strlen(next) - 1]++;
    const char *range =
        emit_byte_range(analysis, sql_copy(text, bound->column), bound->order,
                        sql_printf(analysis, "(SELECT %s)", sql_literal(analysis, bound->prefix)),
                        sql_printf(analysis, "(SELECT %s)", sql_literal(analysis, next)));
    edit_respell(text, bound->like, "(", sql_printf(analysis, " AND %s)", range));
}

/* The first use gives the parameter the type that it would have had beside the column. */
static void hide_open_parameter(struct text *text, const struct hidden_bound *bound)
{
    struct analysis *analysis = text->analysis;
    const char *sides[] = {sql_printf(analysis, "$%u", bound->value->parameter),
                           sql_printf(analysis, "NULL::%s", sql_type(analysis, bound->type))};
    bool is_right = bound->sign.first < bound->range.first;
    edit_respell(text, bound->range,
                 sql_printf(analysis, "CASE WHEN (SELECT (%s %s %s) IS NULL) THEN ",
                            sides[is_right], sql_copy(text, bound->sign), sides[!is_right]),
                 " END");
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

/* A fenced item gets the key inside its fence. */
static bool takes_key_here(const struct condition *condition)
{
    const struct item *item = condition->key ? condition->key->subject->reads.items[0] : NULL;
    return item && !item->fenced && !item->fenced_within;
}

/* Returns its gate. The key comes last, so that a parameter gets its type where it was written. */
static const char *guard_with_key(const struct condition *condition)
{
    struct text *text = condition->level->text;
    const struct pattern_key *key = condition->key;
    /* That saves computing to_tsvector() for each row that the index finds. */
    if (key->is_searched && key->hazards && !key->subject->output)
        edit_wrap(text, condition->range,
                  sql_printf(text->analysis, "%s OR (", emit_key_is_exact(condition)), ")");
    guard_whole(condition);
    struct key_sql sql = emit_pattern_key(condition, sql_copy(text, key->subject_range));
    edit_wrap(text, condition->range, "(", sql_printf(text->analysis, "%s)", sql.test));
    return sql.gate;
}

static void emit_part(const struct condition *condition, struct buf *gates)
{
    struct text *text = condition->level->text;
    for (size_t i = 0; i < condition->leaves.count; i++)
        emit_part(condition->leaves.items[i], gates);
    for (size_t i = 0; i < condition->hidden_bounds.count; i++) {
        const struct hidden_bound *bound = &condition->hidden_bounds.items[i];
        (bound->sign.end ? hide_open_parameter : hide_bound)(text, bound);
    }
    if (condition->guard == GUARD_OPERANDS || condition->guard == GUARD_COST)
        guard_operands(condition);
    else if (takes_key_here(condition))
        buf_add_text(gates, guard_with_key(condition));
    else if (condition->guard == GUARD_WHOLE)
        guard_whole(condition);
    /* The planner moves a HAVING condition into WHERE, unless it holds an aggregate. */
    else if (condition->guard == GUARD_GROUPS)
        wrap_in_case(condition, condition->range, "pg_catalog.count(*) IS NOT NULL");
    if (condition->is_concealed)
        conceal(condition);
    if (condition->gated.count || condition->is_gated_whole)
        buf_add_text(gates, gate_for(condition));
}

const char *emit_condition(const struct condition *condition)
{
    struct text *text = condition->level->text;
    struct buf gates = {0};
    emit_part(condition, &gates);
    const char *gate = sql_take(text->analysis, &gates);
    if (!*gate && (condition->guard == GUARD_WHOLE || condition->guard == GUARD_LEAVES)) {
        struct item_set items = condition_own(condition, condition->value.reads);
        for (size_t i = 0; i < items.count; i++)
            items.items[i]->guarded_failures += item_is_filtered_table(items.items[i]);
    }
    if (*gate && !condition_moves_gate(condition))
        edit_wrap(text, condition->range, "(", sql_printf(text->analysis, ")%s", gate));
    return gate;
}
