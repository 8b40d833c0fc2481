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
#include "rewrite/sql/safety.h"

enum {
    MAX_GATE_ARGUMENTS = 100,
    DEEPEST_GATED_SUBQUERY = 3, /* each gate doubles the subqueries inside it */
};

bool gate_is_needed(const struct comparison *comparison)
{
    return comparison->operands[1].is_json_pattern;
}

static bool can_be_repeated(const struct condition *condition, const struct value *operand)
{
    return !value_has(operand, TRAIT_VOLATILE | TRAIT_LOCKS | TRAIT_IN_PLACE) &&
           !(value_has(operand, TRAIT_SUBQUERY) &&
             (condition->level->depth > DEEPEST_GATED_SUBQUERY ||
              !gate_is_needed(condition->value.comparison)));
}

/* The planner tests nothing ahead in an outer join's ON, so that gate goes into WHERE. */
static bool has_place(const struct condition *condition, const struct value *operand)
{
    const struct level *level = condition->level;
    if (!condition->join || condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_INNER)
        return true;
    return !operand->reads.count && !level->write;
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
    if (!list)
        return false;
    const char *gate = job_printf(job, "pg_catalog.num_nulls(%s) IS NOT NULL", list);
    if (condition->join && condition->join->type != PG_QUERY__JOIN_TYPE__JOIN_INNER)
        LIST_ADD(job->arena, condition->level->gates, gate);
    else
        edit_wrap(text, condition->range, "(", job_printf(job, ") AND %s", gate));
    return true;
}
