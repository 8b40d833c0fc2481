#include "rewrite/emit/fences.h"

#include "rewrite/emit/edits.h"
#include "rewrite/emit/patterns.h"
#include "rewrite/model/condition.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"

static size_t position_of(const struct item *item)
{
    size_t position = 0;
    while (item->level->items.items[position] != item)
        position++;
    return position;
}

/* Whether testing a condition inside an item's fence as well leaves the result the same. */
static bool may_test_inside(const struct condition *condition, const struct item *item)
{
    const struct value *value = &condition->value;
    if (condition->level != item->level || condition->clause > IN_ON || condition->is_concealed)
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
           (condition->key && condition->key->subject->item == item) ||
           (value->comparison && value->comparison->is_strict &&
            value->comparison->operands[0].item == item);
}

static bool may_copy(const struct condition *condition, const struct item *item)
{
    return !value_has(&condition->value, TRAIT_FAILS) && value_is_repeatable(&condition->value) &&
           may_test_inside(condition, item);
}

/* For a column of what is fenced within, which is just one of this item's: its name there. */
static const char *inner_name(const struct value *outer, const struct item *item)
{
    if (!item->name || !outer->item || !outer->item->fenced_within)
        return NULL;
    const struct output *column = outer->output;
    while (column && column->value.item != item)
        column = column->value.item->fenced_within ? column->value.passes : NULL;
    if (!column || outputs_find(item->columns, column->name) != column)
        return NULL;
    struct analysis *analysis = item->level->text->analysis;
    return sql_printf(analysis, "%s.%s", sql_name(analysis, item->name),
                      sql_name(analysis, column->name));
}

/* The key of a match, with its gate; or NULL. */
static const char *key_inside(const struct condition *condition, const struct item *item)
{
    const struct text *text = condition->level->text;
    const struct pattern_key *key = condition->key;
    const struct item *searched = key->subject->reads.items[0];
    const char *subject =
        searched == item ? sql_copy(text, key->subject_range) : inner_name(key->subject, item);
    if (!subject || condition->value.reads.count != 1 || !may_test_inside(condition, searched))
        return NULL;
    struct key_sql sql = emit_pattern_key(condition, subject);
    return sql_printf(text->analysis, "true%s%s", sql.test, sql.gate);
}

/*
 * For `v.id = 4`, where v is fenced within and its id is just this item's: the same test in the
 * item's own names. NULL for any other condition.
 */
static const char *pass_inwards(const struct condition *condition, const struct item *item)
{
    const struct comparison *comparison = condition->value.comparison;
    /* What is added to a LIKE lies around all of it, so its right half cannot be copied. */
    if (!comparison || !comparison->is_strict ||
        comparison->node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_LIKE)
        return NULL;
    const struct value *left = &comparison->operands[0];
    const char *column = inner_name(left, item);
    if (!column || !may_copy(condition, left->item))
        return NULL;
    for (size_t i = 1; i < comparison->count; i++) {
        if (comparison->operands[i].reads.count)
            return NULL;
    }
    const struct text *text = condition->level->text;
    struct range rest = layout_strip_parentheses(text, condition->range);
    rest.first = token_at(text, comparison->node->location);
    return sql_printf(text->analysis, "%s %s", column, sql_copy(text, rest));
}

/* Without copies of its safe conditions, a lookup by key would read all of the tenant's rows. */
void emit_fence(struct analysis *analysis, const struct item *item)
{
    struct text *text = item->level->text;
    bool says_lateral = token_kind(text, item->range.first) == TOKEN(LATERAL_P);
    bool lateral = says_lateral || item->lateral_reads.count;
    bool changes_names = lateral && item->level->is_looked_past;
    struct buf tests = {0};
    if (item->kind == ITEM_TABLE && item->relation->ownership->stays_on_scan)
        buf_printf(&tests, " WHERE %s", filter_for_item(item));
    else if (item->kind == ITEM_TABLE)
        buf_printf(&tests, " WHERE %s AND %s IS TRUE", filter_joinable_part(item),
                   filter_for_item(item));
    for (size_t i = 0; i < analysis->conditions.count && !changes_names; i++) {
        const struct condition *condition = analysis->conditions.items[i];
        const char *test = condition->key              ? key_inside(condition, item)
                           : may_copy(condition, item) ? sql_copy(text, condition->range)
                                                       : pass_inwards(condition, item);
        if (test)
            buf_printf(&tests, " %s (%s)", tests.length ? "AND" : "WHERE", test);
    }
    for (size_t i = 0; i < item->schemas.count; i++)
        edit_drop(text, item->schemas.items[i]);
    /* Unlike a lateral subquery, a join has parts that cannot see the items before it. */
    if (changes_names && item->kind == ITEM_DERIVED && !says_lateral)
        refusal_hint(refuse(text, token_offset(text, item->range.first), SQLSTATE_NOT_SUPPORTED,
                            "hidden-name",
                            "a name in this join is also that of something before it"),
                     "Give each FROM item an alias of its own, and write it before its columns.");
    edit_wrap(text, item->range, lateral ? "LATERAL (SELECT * FROM " : "(SELECT * FROM ",
              sql_printf(analysis, "%s OFFSET 0) AS %s", sql_take(analysis, &tests),
                         item->name ? sql_name(analysis, item->name) : text_new_name(text, 'b')));
}

/* The server looks for no scan beneath a join, and OFFSET keeps the planner from removing it. */
void emit_join_against_cursors(const struct item *item, size_t position)
{
    struct text *text = item->level->text;
    edit_wrap(text, item->range, "(",
              sql_printf(text->analysis, " JOIN (SELECT OFFSET 0) %sj%zu ON true)",
                         text->name_prefix, position));
}
