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
#include "rewrite/sql/bounds.h"

#include <string.h>

#include "common/utf8.h"
#include "common/words.h"
#include "rewrite/sql/edits.h"
#include "rewrite/sql/layout.h"
#include "rewrite/sql/qualified_name.h"
#include "rewrite/sql/safety.h"

static bool has_samples(const struct value *value)
{
    return !value->is_aggregate && (items_holdings(value->reads) & HOLDS_SECRETS);
}

static bool may_be_constant(const struct value *value)
{
    value = value_source(value);
    const struct item *item = value->item;
    bool is_stored = item && (item->kind == ITEM_TABLE ||
                              (item->relation && item->relation->access == ACCESS_SYSTEM));
    return !is_stored && !value->is_aggregate && !value->is_subquery;
}

static bool is_time(const struct job *job, const struct value *value)
{
    const struct type *type = catalog_base_entry(job->catalog, value->type);
    return type && type->category == 'D' && type->id < FIRST_USER_OID;
}

/* The operand to hide, or NULL. A hidden one has no samples either, so one is enough. */
static const struct value *exposed(const struct job *job, const char *name,
                                   const struct value *left, const struct value *right)
{
    if (words_contain("= <>", name) ||
        (safety_is_comparison(name) && is_time(job, has_samples(left) ? left : right)))
        return NULL;
    if (has_samples(left) && may_be_constant(right))
        return right;
    return has_samples(right) && may_be_constant(left) ? left : NULL;
}

bool bounds_are_exposed(const struct job *job, const char *name, const struct value *left,
                        const struct value *right)
{
    return exposed(job, name, left, right);
}

bool bounds_expose_elements(const struct value *left, const struct value *array)
{
    return has_samples(array) && may_be_constant(left);
}

/* The type that the server gives an untyped operand beside `other`, or 0 when in doubt. */
static oid inferred_type(const struct job *job, const char *name, const struct value *other)
{
    oid type = catalog_base_type(job->catalog, other->type);
    if (value_has(other, TRAIT_NAMES_OBJECTS) || type == TYPE_UNKNOWN)
        return 0;
    if (type == TYPE_JSONB && words_contain("?| ?&", name))
        return TYPE_TEXT_ARRAY;
    if (type == TYPE_VARCHAR || strcmp(name, "?") == 0 ||
        (strstr(name, "~~") && type < FIRST_USER_OID))
        return TYPE_TEXT;
    return type == TYPE_CIDR ? TYPE_INET : type;
}

/* What to put around an untyped operand to give it the type that the operator would. */
struct typing {
    const char *before; /* NULL when that type is not known */
    const char *after;
};

static struct typing typing_for(struct job *job, const char *name, const struct value *operand,
                                const struct value *other)
{
    if (operand->type != TYPE_UNKNOWN)
        return (struct typing){"", ""};
    const struct type *type = catalog_type_by_id(job->catalog, inferred_type(job, name, other));
    /* Beside a real, a parameter that is declared as another number is not cast to real. */
    if (!type || type->kind == 'p' || (operand->is_parameter && type->id == TYPE_FLOAT4))
        return (struct typing){0};
    const char *sql = sql_type(job, type);
    /* A cast would round a parameter that is declared with a wider type. */
    return operand->is_parameter ? (struct typing){"COALESCE(", job_printf(job, ", NULL::%s)", sql)}
                                 : (struct typing){"CAST(", job_printf(job, " AS %s)", sql)};
}

static bool hide_operand(struct text *text, struct range range, const char *name,
                         const struct value *operand, const struct value *other)
{
    struct job *job = text->job;
    struct typing typing = typing_for(job, name, operand, other);
    if (!typing.before)
        return false;
    /* CASE leaves the operand where it is, with its cost, its COLLATE and its time of failing. */
    bool stays = operand->reads.count || operand->is_row || value_has(operand, TRAIT_FAILS);
    edit_respell(
        text, range,
        job_printf(job, stays ? "CASE WHEN (SELECT true) THEN %s" : "(SELECT %s", typing.before),
        job_printf(job, stays ? "%s END" : "%s)", typing.after));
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
static void add_prefix_range(struct text *text, const struct comparison *like, struct range whole,
                             struct range left)
{
    struct job *job = text->job;
    const struct column *column = value_source(&like->operands[0])->column;
    const char *pattern = tree_string_literal(like->node->rexpr);
    if (!column || !column->byte_order || !pattern || !value_is_repeatable(&like->operands[0]) ||
        (column->type != TYPE_TEXT && column->type != TYPE_VARCHAR))
        return;
    AUTO_BUF struct buf prefix = {0};
    read_prefix(pattern, strcmp(job->catalog->encoding, "UTF8") == 0, &prefix);
    if (!prefix.length)
        return;
    const char *low = sql_literal(job, prefix.data);
    prefix.data[prefix.length - 1]++;
    const char *high = sql_literal(job, prefix.data);
    const char *mark = column->byte_order == BYTE_ORDER_BY_PATTERN_OPS ? "~" : "";
    const char *collate =
        column->byte_order == BYTE_ORDER_BY_COLLATE ? " COLLATE pg_catalog.\"C\"" : "";
    const char *value = sql_copy(text, left);
    edit_respell(text, whole, "(",
                 job_printf(job, " AND %s %s>=%s (SELECT %s)%s AND %s %s<%s (SELECT %s)%s)", value,
                            mark, mark, low, collate, value, mark, mark, high, collate));
}

static bool hide_operands(struct text *text, const struct comparison *comparison,
                          struct range range)
{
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
        const struct value *operand = exposed(text->job, name, pair[0], pair[1]);
        if (value_has(pair[0], TRAIT_BOUND) || value_has(pair[1], TRAIT_BOUND))
            return false;
        bool is_left = operand == pair[0];
        if (operand &&
            !hide_operand(text, ranges.items[is_left ? left : right], name, operand, pair[is_left]))
            return false;
        /* The left side of BETWEEN is then hidden from both ends. */
        if (is_left && !comparison->is_by_field)
            break;
    }
    if (strcmp(name, "~~") == 0 && !comparison->is_by_field)
        add_prefix_range(text, comparison, layout_strip_parentheses(text, range), ranges.items[0]);
    return true;
}

static bool hide_within(struct text *text, const Node *node, const struct value *value,
                        struct range range)
{
    if (!value_has(value, TRAIT_BOUND))
        return true;
    if (value->bounds)
        return hide_operands(text, value->bounds, range);
    if (!NODE_IS(node, BOOL_EXPR))
        return false;
    struct ranges parts = layout_boolean_parts(text, range, node->bool_expr);
    for (size_t i = 0; i < parts.count; i++) {
        if (!hide_within(text, node->bool_expr->args[i], &value->parts[i], parts.items[i]))
            return false;
    }
    return parts.count > 0;
}

bool bounds_hide(const struct condition *condition)
{
    return hide_within(condition->level->text, condition->node, &condition->value,
                       condition->range);
}
