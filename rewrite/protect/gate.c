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
#include "rewrite/protect/gate.h"

#include "rewrite/model/indexed.h"

enum {
    MAX_GATE_ARGUMENTS = 100,
    DEEPEST_GATED_SUBQUERY = 3, /* each gate doubles the subqueries inside it */
};

/* The planner carries `a = 1` along `a = b`, to the index of another table. */
static bool may_be_carried(const struct condition *condition)
{
    const struct analysis *analysis = condition->level->text->analysis;
    for (size_t i = 0; condition->value.comparison->is_equality && i < analysis->conditions.count;
         i++) {
        const struct condition *other = analysis->conditions.items[i];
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
    if (comparison->is_by_field)
        return true;
    if (comparison->is_equality && !may_be_carried(condition) &&
        (is_unique(&operands[0]) || is_unique(&operands[1])))
        return false;
    return operands[1].is_json_pattern || may_be_index_key(condition);
}

/* The verifier takes no two queries of a catalog for the same. */
static bool uses_catalog(const struct analysis *analysis)
{
    bool uses = false;
    for (size_t i = 0; i < analysis->relations.count; i++)
        uses |= analysis->relations.items[i]->access == ACCESS_SYSTEM;
    return uses;
}

/*
 * The planner tests nothing ahead in an outer join's ON, so that gate goes into WHERE. There a name
 * without its table could mean another column, a join's alias hides the tables in it, and a row may
 * be one that the join made up.
 */
static bool has_place(const struct condition *condition, const struct value *operand)
{
    if (!condition_is_in_outer_join(condition))
        return true;
    const struct level *level = condition->level;
    const struct item_set in_sight = {level->visible.items, level->visible.count};
    for (size_t i = 0; i < operand->reads.count; i++) {
        const struct item *item = operand->reads.items[i];
        if (item->nullable_since || (item->level == level && !set_contains(in_sight, item)))
            return false;
    }
    bool sees_all =
        !condition->join->first_item && condition->join->end_item + 1 == level->items.count;
    return !level->write && (sees_all || !operand->reads.count ||
                             !value_has(operand, TRAIT_UNQUALIFIED | TRAIT_SUBQUERY));
}

/*
 * An operand that passed its gate could fail later if its value changed during the scan. The proxy
 * sees to settings that change between two fetches, but a held cursor is finished by COMMIT.
 */
bool gate_can_hold(const struct condition *condition, const struct value *operand)
{
    const struct analysis *analysis = condition->level->text->analysis;
    return !(analysis->statement.flags & (STATEMENT_CHANGES_SETTINGS | STATEMENT_HOLDS_CURSOR)) &&
           !analysis->varies_between_fetches &&
           !value_has(operand, TRAIT_VOLATILE | TRAIT_LOCKS | TRAIT_IN_PLACE) &&
           (!value_has(operand, TRAIT_SUBQUERY) ||
            (condition->level->depth <= DEEPEST_GATED_SUBQUERY && !uses_catalog(analysis))) &&
           has_place(condition, operand);
}

/* A subquery then runs twice, and even when no row needs it, which only an index is worth. */
static bool can_be_gated(const struct condition *condition, const struct value *operand)
{
    return gate_can_hold(condition, operand) &&
           (!value_has(operand, TRAIT_SUBQUERY) || may_be_index_key(condition));
}

/* Whether this side of a join, or one that it is joined to in turn, is in an index that could. */
static bool may_skip_key(const struct condition *condition, const struct value *key)
{
    const struct analysis *analysis = condition->level->text->analysis;
    const struct value *source = value_source(key);
    if (!(items_holdings(key->reads) & HOLDS_SECRETS))
        return false;
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        const struct comparison *other = analysis->conditions.items[i]->value.comparison;
        if (analysis->conditions.items[i] != condition && other && other->is_equality &&
            key->output && other->operands[0].reads.count && other->operands[1].reads.count &&
            (other->operands[0].output == key->output || other->operands[1].output == key->output))
            return true;
    }
    return indexed_may_be_key(source) && !is_unique(source);
}

bool gate_add_for_join(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    /* A full join never looks its rows up. */
    if (condition->join && condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_FULL)
        return true;
    bool needed[2];
    for (size_t i = 0; i < 2; i++) {
        const struct value *operand = &comparison->operands[i];
        const struct value *key = &comparison->operands[1 - i];
        /* A fenced subquery computes its columns itself. */
        bool is_computed = operand->item && operand->item->fenced;
        needed[i] = value_has(operand, TRAIT_FAILS) && !is_computed &&
                    !value_has(key, TRAIT_FAILS) && may_skip_key(condition, key);
        if (needed[i] && !can_be_gated(condition, operand))
            return false;
    }
    for (size_t i = 0; i < 2; i++) {
        if (needed[i])
            LIST_ADD(condition->level->text->analysis->arena, condition->gated, i);
    }
    return true;
}

bool gate_add(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (!value_has(operand, TRAIT_FAILS))
            continue;
        if (!can_be_gated(condition, operand) || condition->gated.count == MAX_GATE_ARGUMENTS) {
            condition->gated.count = 0;
            break;
        }
        LIST_ADD(condition->level->text->analysis->arena, condition->gated, i);
    }
    return condition->gated.count > 0;
}
