/*
 * Guarantees that the planner never compares a client's bound or pattern with the statistics of a
 * table that holds hidden rows. It samples every tenant's values, so in
 *
 *     SELECT id FROM staff JOIN generate_series(9, 1, -1) g ON g = id WHERE email >= 'p'
 *
 * the order of the rows says whether those values come after 'p', and a few hundred such statements
 * spell one out. The bound becomes (SELECT 'p'), which is computed only when the plan runs, and is
 * still a key for an index and for pruning partitions.
 *
 * Hiding only literals is not enough: the planner folds `COALESCE('p', email)`, and a column of
 * `(SELECT 'p' AS x)`, to a constant. So any operand but a stored column counts as one.
 *
 * Equality is left in sight, as are dates and times, which plans need too much. They tell whether a
 * guessed value is among a column's commonest, and the dates in its histogram.
 */
#include "rewrite/protect/bounds.h"

#include <string.h>

#include "common/utf8.h"
#include "common/words.h"
#include "rewrite/model/estimates.h"
#include "rewrite/model/indexed.h"
#include "rewrite/model/types.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"
#include "rewrite/text/qualified_name.h"
#include "rewrite/text/sql.h"

enum {
    MOST_CONDITIONS_SEARCHED = 1000 /* which keeps the search from being quadratic */
};

/* The type that the server gives an untyped operand beside `other`, or 0 when in doubt. */
static oid inferred_type(const struct analysis *analysis, const char *name,
                         const struct value *other)
{
    oid type = catalog_base_type(analysis->catalog, other->type);
    if (value_has(other, TRAIT_NAMES_OBJECTS) || type == TYPE_UNKNOWN)
        return 0;
    if (type == TYPE_JSONB && words_contain("?| ?&", name))
        return TYPE_TEXT_ARRAY;
    if (type == TYPE_VARCHAR || strcmp(name, "?") == 0 ||
        (strstr(name, "~~") && type < FIRST_USER_OID))
        return TYPE_TEXT;
    return type == TYPE_CIDR ? TYPE_INET : type;
}

static bool hide_operand(struct condition *condition, struct range range, struct range sign,
                         const char *name, const struct value *operand, const struct value *other)
{
    struct analysis *analysis = condition->level->text->analysis;
    struct hidden_bound bound = {.range = range, .value = operand};
    if (operand->type == TYPE_UNKNOWN) {
        bound.type = catalog_type_by_id(analysis->catalog, inferred_type(analysis, name, other));
        /* Beside a real, a parameter that is declared as another number is not cast to real. */
        if (!bound.type || bound.type->kind == 'p' ||
            (operand->is_parameter && bound.type->id == TYPE_FLOAT4))
            return false;
        /* Beside a range, one may be declared as a range, a multirange or an element. */
        if (operand->is_parameter && words_contain("@> <@ &&", name) &&
            strchr("rm", bound.type->kind))
            bound.sign = sign;
    }
    /* Outside the subquery, the cast of `rate < 1.5` would be left to fail when a row is read. */
    if ((operand->type == TYPE_NUMERIC || !operand->type) && !value_has(operand, TRAIT_VARIES) &&
        type_is_float(catalog_base_type(analysis->catalog, other->type)))
        bound.type = catalog_type_by_id(analysis->catalog, TYPE_FLOAT8);
    LIST_ADD(analysis->arena, condition->hidden_bounds, bound);
    return true;
}

/* The bytes that every match starts with, as far as the last of them can be made greater. */
static void read_prefix(const char *pattern, bool is_utf8, struct buf *prefix)
{
    for (; *pattern && !strchr("%_", *pattern); pattern++) {
        pattern += *pattern == '\\' && pattern[1];
        if (!is_utf8 && (*pattern & 0x80))
            break;
        buf_add_byte(prefix, *pattern);
    }
    for (; prefix->length;
         buf_truncate(prefix, utf8_valid_prefix(prefix->data, prefix->length - 1))) {
        prefix->data[prefix->length - 1]++;
        bool is_valid = utf8_valid_prefix(prefix->data, prefix->length) == prefix->length;
        prefix->data[prefix->length - 1]--;
        if (is_valid)
            return;
    }
}

/* The planner makes a range for a B-tree from LIKE's pattern only if it sees the pattern. */
static void keep_prefix(const struct text *text, const struct comparison *like,
                        struct hidden_bound *bound)
{
    const struct value *subject = &like->operands[0];
    bound->order = indexed_how(text, like->node->lexpr, subject).byte_order;
    if (!bound->order || !literal_is_string(like->node->rexpr) || !value_is_repeatable(subject) ||
        (subject->type != TYPE_TEXT && subject->type != TYPE_VARCHAR))
        return;
    struct buf prefix = {0};
    read_prefix(literal_string(text, like->node->rexpr),
                strcmp(text->analysis->catalog->encoding, "UTF8") == 0, &prefix);
    bound->prefix = sql_take(text->analysis, &prefix);
}

static bool hide_operands(struct condition *condition, const struct comparison *comparison,
                          struct range range)
{
    const struct text *text = condition->level->text;
    size_t before = condition->hidden_bounds.count;
    const PgQuery__AExpr *node = comparison->node;
    const char *name = node->kind >= PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN
                           ? "<"
                           : qualified_name_of(node->name, node->n_name).name;
    struct ranges ranges =
        (comparison->is_by_field ? layout_fields : layout_operands)(text, range, node);
    if (ranges.count != comparison->count)
        return false;
    size_t width = comparison->is_by_field ? comparison->count / 2 : 1;
    for (size_t right = width; right < comparison->count; right++) {
        size_t left = comparison->is_by_field ? right - width : 0;
        const struct value *pair[] = {&comparison->operands[left], &comparison->operands[right]};
        const struct value *operand = estimates_exposed(text->analysis, name, pair[0], pair[1]);
        if (value_has(pair[0], TRAIT_BOUND) || value_has(pair[1], TRAIT_BOUND))
            return false;
        bool is_left = operand == pair[0];
        /* The left side of BETWEEN can be given only one type. */
        if (is_left && width == 1 && comparison->count > 2 &&
            comparison->operands[1].type != comparison->operands[2].type)
            return false;
        struct range sign = {ranges.items[left].end, ranges.items[right].first};
        if (operand && !hide_operand(condition, ranges.items[is_left ? left : right], sign, name,
                                     operand, pair[is_left]))
            return false;
        /* The left side of BETWEEN is then hidden from both ends. */
        if (is_left && !comparison->is_by_field)
            break;
    }
    if (strcmp(name, "~~") == 0 && comparison->count == 2 &&
        condition->hidden_bounds.count > before) {
        struct hidden_bound *pattern = &condition->hidden_bounds.items[before];
        pattern->like = layout_strip_parentheses(text, range);
        pattern->column = ranges.items[0];
        keep_prefix(text, comparison, pattern);
    }
    return true;
}

/* Concealed whole, `(a.total > 100) = b.is_large` would be no key for a hash or a full join. */
static bool hide_sides(struct condition *condition, const struct comparison *equality,
                       struct range range)
{
    const struct text *text = condition->level->text;
    struct ranges ranges = layout_operands(text, range, equality->node);
    size_t before = condition->hidden_bounds.count;
    for (size_t i = 0; ranges.count == equality->count && i < ranges.count; i++) {
        if (value_has(&equality->operands[i], TRAIT_BOUND))
            LIST_ADD(text->analysis->arena, condition->hidden_bounds,
                     (struct hidden_bound){ranges.items[i], .value = &equality->operands[i]});
    }
    return condition->hidden_bounds.count > before;
}

static bool hide_within(struct condition *condition, const Node *node, const struct value *value,
                        struct range range)
{
    if (!value_has(value, TRAIT_BOUND))
        return true;
    if (value->comparison && value->comparison->is_equality && !value->comparison->is_by_field &&
        hide_sides(condition, value->comparison, range))
        return true;
    if (value->bounds)
        return hide_operands(condition, value->bounds, range);
    if (!NODE_IS(node, BOOL_EXPR))
        return false;
    struct ranges parts = layout_boolean_parts(condition->level->text, range, node->bool_expr);
    for (size_t i = 0; i < parts.count; i++) {
        if (!hide_within(condition, node->bool_expr->args[i], &value->parts[i], parts.items[i]))
            return false;
    }
    return parts.count > 0;
}

static bool has_other_bound(const struct condition *condition, const struct value *column)
{
    const struct analysis *analysis = condition->level->text->analysis;
    for (size_t i = 0; i < analysis->conditions.count && i < MOST_CONDITIONS_SEARCHED; i++) {
        const struct condition *other = analysis->conditions.items[i];
        if (other != condition && value_has(&other->value, TRAIT_BOUND) && other->value.bounds &&
            other->value.bounds->operands[0].output == column->output)
            return true;
    }
    return false;
}

/*
 * The planner takes a range with both ends hidden to keep 1 row in 200, and then joins it by nested
 * loops. A concealed test keeps 1 in 2, which is the safer error, if no index could have used it.
 */
static bool would_seem_narrow(const struct condition *condition)
{
    const struct comparison *range = condition->value.bounds;
    const struct level *level = condition->level;
    if (!range || range->is_by_field || !value_has(&condition->value, TRAIT_BOUND) ||
        (level->items.count == 1 && level->is_outermost))
        return false;
    const struct value *column = &range->operands[0];
    const char *name = qualified_name_of(range->node->name, range->node->n_name).name;
    /* A concealed test would not make an inner join of an outer one. */
    return column->item && value_source(column)->column && !indexed_may_be_key(column) &&
           !condition_can_null(condition, column->item) &&
           (range->node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_BETWEEN ||
            (words_contain("< <=", name) && has_other_bound(condition, column)));
}

bool bounds_hide(struct condition *condition)
{
    return !would_seem_narrow(condition) &&
           hide_within(condition, condition->node, &condition->value, condition->range);
}
