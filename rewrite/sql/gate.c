/*
 * Guarantees that whether an operand fails does not follow a hidden row. It assumes that the
 * planner tests a condition which reads no row before it starts the scans of that query.
 *
 * Leaving the operand to the index is not enough. In
 *
 *     SELECT FROM people WHERE email = 'guess' AND pay > (SELECT 1 / 0)
 *
 * a plan that intersects two indexes computes the second key only if the first found an entry.
 */
#include "rewrite/sql/gate.h"

#include "rewrite/sql/edits.h"
#include "rewrite/sql/indexed.h"
#include "rewrite/sql/safety.h"

enum {
    MAX_GATE_ARGUMENTS = 100,
    DEEPEST_GATED_SUBQUERY = 3, /* each gate doubles the subqueries inside it */
};

/* The planner carries `a = 1` along `a = b`, to the index of another table. */
static bool may_be_carried(const struct condition *condition)
{
    const struct job *job = condition->level->text->job;
    for (size_t i = 0; condition->value.comparison->is_equality && i < job->conditions.count; i++) {
        const struct condition *other = job->conditions.items[i];
        if (other != condition && (other->value.is_semi_join || other->value.reads.count > 1))
            return true;
    }
    return false;
}

static bool may_be_index_key(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    for (size_t i = 0; i < comparison->count; i++) {
        if (level_own_items(condition->level, comparison->operands[i].reads).count &&
            indexed_may_be_key(&comparison->operands[i]))
            return true;
    }
    return may_be_carried(condition);
}

/* An index that gives one row is never intersected with another. */
static bool is_unique(const struct value *value)
{
    const struct column *column = value_source(value)->column;
    return column && column->is_unique;
}

bool gate_is_needed(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    const struct value *operands = comparison->operands;
    if (comparison->is_equality && !may_be_carried(condition) &&
        (is_unique(&operands[0]) || is_unique(&operands[1])))
        return false;
    return operands[1].is_json_pattern || may_be_index_key(condition);
}

/* A subquery then runs twice, and even when no row needs it, which only an index is worth. */
static bool can_be_repeated(const struct condition *condition, const struct value *operand)
{
    if (value_has(operand, TRAIT_VOLATILE | TRAIT_LOCKS | TRAIT_IN_PLACE))
        return false;
    return !value_has(operand, TRAIT_SUBQUERY) ||
           (condition->level->depth <= DEEPEST_GATED_SUBQUERY && may_be_index_key(condition));
}

static bool is_in_outer_join(const struct condition *condition)
{
    return condition->join && condition->join->type != PG_QUERY__JOIN_TYPE__JOIN_INNER;
}

/*
 * The planner tests nothing ahead in an outer join's ON, so that gate goes into WHERE. There a name
 * without its table could mean another column, and a row may be one that the join made up.
 */
static bool has_place(const struct condition *condition, const struct value *operand)
{
    if (!is_in_outer_join(condition))
        return true;
    for (size_t i = 0; i < operand->reads.count; i++) {
        if (operand->reads.items[i]->nullable_since)
            return false;
    }
    const struct level *level = condition->level;
    bool sees_all =
        !condition->join->first_item && condition->join->end_item + 1 == level->items.count;
    return !level->write && (sees_all || !operand->reads.count ||
                             !value_has(operand, TRAIT_UNQUALIFIED | TRAIT_SUBQUERY));
}

static void place(const struct condition *condition, const char *operands)
{
    struct text *text = condition->level->text;
    const char *gate = job_printf(text->job, "pg_catalog.num_nulls(%s) IS NOT NULL", operands);
    if (is_in_outer_join(condition))
        LIST_ADD(text->job->arena, condition->level->gates, gate);
    else
        edit_wrap(text, condition->range, "(", job_printf(text->job, ") AND %s", gate));
}

/* Whether this side of a join, or one that it is joined to in turn, is in an index that could. */
static bool may_skip_key(const struct condition *condition, const struct value *key)
{
    const struct job *job = condition->level->text->job;
    const struct value *source = value_source(key);
    if (!(items_holdings(key->reads) & HOLDS_SECRETS))
        return false;
    for (size_t i = 0; i < job->conditions.count; i++) {
        const struct comparison *other = job->conditions.items[i]->value.comparison;
        if (job->conditions.items[i] != condition && other && other->is_equality && key->output &&
            other->operands[0].reads.count && other->operands[1].reads.count &&
            (other->operands[0].output == key->output || other->operands[1].output == key->output))
            return true;
    }
    return indexed_may_be_key(source) && !is_unique(source);
}

bool gate_add_for_join(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    /* A full join never looks its rows up. */
    if (condition->join && condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL)
        return true;
    bool needed[2];
    for (size_t i = 0; i < 2; i++) {
        const struct value *operand = &comparison->operands[i];
        const struct value *key = &comparison->operands[1 - i];
        needed[i] = value_has(operand, TRAIT_FAILS) && !value_has(key, TRAIT_FAILS) &&
                    may_skip_key(condition, key);
        if (needed[i] && (!can_be_repeated(condition, operand) || !has_place(condition, operand)))
            return false;
    }
    struct text *text = condition->level->text;
    struct ranges operands = layout_operands(text, condition->range, comparison->node);
    for (size_t i = 0; i < operands.count && i < 2; i++) {
        if (needed[i])
            place(condition, sql_edited(text, operands.items[i]));
    }
    return true;
}

static const char *depth_test(struct job *job, const char *pattern)
{
    return job_printf(job,
                      "CASE WHEN pg_catalog.jsonb_path_exists(%s, 'strict $.**{%d}') THEN "
                      "pg_catalog.concat('a JSON pattern nested %d levels deep')::boolean END",
                      pattern, JSON_PATTERN_DEPTH, JSON_PATTERN_DEPTH);
}

bool gate_add(const struct condition *condition, struct ranges operands)
{
    struct text *text = condition->level->text;
    struct job *job = text->job;
    const struct comparison *comparison = condition->value.comparison;
    const char *list = NULL;
    for (size_t i = 0, count = 0; i < operands.count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (!value_has(operand, TRAIT_FAILS))
            continue;
        if (!can_be_repeated(condition, operand) || !has_place(condition, operand) ||
            ++count > MAX_GATE_ARGUMENTS)
            return false;
        const char *copy = sql_edited(text, operands.items[i]);
        copy = operand->is_json_pattern ? depth_test(job, copy) : copy;
        list = list ? job_printf(job, "%s, %s", list, copy) : copy;
    }
    if (list)
        place(condition, list);
    return list != NULL;
}
