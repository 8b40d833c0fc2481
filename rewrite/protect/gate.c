/*
 * Guarantees that whether an operand fails does not follow a hidden row. It assumes that the
 * planner tests a condition which reads no row before it starts the scans of that query, unless an
 * outer join is over it.
 *
 * Leaving the operand to the index is not enough. In
 *
 *     SELECT FROM people WHERE email = 'guess' AND pay > (SELECT 1 / 0)
 *
 * a plan that intersects two indexes computes the second key only if the first found an entry.
 */
#include "rewrite/protect/gate.h"

#include "rewrite/model/indexed.h"
#include "rewrite/protect/gate_place.h"
#include "rewrite/protect/lone_key.h"

enum {
    MAX_GATES_OF_CONDITION = 100,
    DEEPEST_GATED_SUBQUERY = 3, /* each gate doubles the subqueries inside it */
};

/* Only speed rests on this. */
static bool may_use_index(const struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    bool may = comparison->is_by_field || comparison->operands[1].is_json_pattern;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct value *key = &comparison->operands[i];
        may |= condition_own(condition, key->reads).count && !value_has(key, TRAIT_FAILS) &&
               (indexed_may_be_key(key) || (comparison->is_equality && key->column &&
                                            lone_key_may_be_carried(condition, key)));
    }
    return may;
}

bool gate_is_needed(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    const struct value *operands = comparison->operands;
    if (comparison->is_equality && lone_key_is(condition, value_has(&operands[0], TRAIT_FAILS)))
        return false;
    /* A gate keeps the column's statistics in use, where the planner can compute the operand. */
    bool is_known = true;
    for (size_t i = 0; i < comparison->count; i++)
        is_known &= !value_has(&operands[i], TRAIT_FAILS) ||
                    (!operands[i].reads.count && !value_has(&operands[i], TRAIT_SUBQUERY));
    bool is_unequal = value_has(&condition->value, TRAIT_CARRIED) && !comparison->is_equality;
    if (may_use_index(condition) || (is_known && !is_unequal))
        return true;
    condition->hides_key = true;
    return false;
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
 * An operand that passed its gate could fail later if its value changed during the scan. The proxy
 * sees to settings that change between two fetches, but a held cursor is finished by COMMIT. A
 * subquery runs twice, and the second run may meet its rows in another order.
 */
bool gate_can_hold(const struct condition *condition, const struct value *operand)
{
    const struct analysis *analysis = condition->level->text->analysis;
    return !(analysis->statement.flags & (STATEMENT_CHANGES_SETTINGS | STATEMENT_HOLDS_CURSOR)) &&
           !analysis->varies_between_fetches &&
           !value_has(operand, TRAIT_VOLATILE | TRAIT_LOCKS | TRAIT_IN_PLACE | TRAIT_UNSTEADY) &&
           (!value_has(operand, TRAIT_SUBQUERY) ||
            (condition->level->depth <= DEEPEST_GATED_SUBQUERY && !uses_catalog(analysis))) &&
           gate_has_place(condition, operand);
}

/* A subquery then runs twice, and even when no row needs it, which only an index is worth. */
static bool can_be_gated(const struct condition *condition, const struct value *operand)
{
    /* Such a subquery's value does not matter, unless the gate tests its depth. */
    struct value tested = *operand;
    if (operand->fails_steadily && !operand->is_json_pattern)
        tested.traits &= ~(unsigned)TRAIT_UNSTEADY;
    return gate_can_hold(condition, &tested) &&
           (!value_has(operand, TRAIT_SUBQUERY) || may_use_index(condition));
}

/* A fenced subquery computes its columns itself. */
static bool fails_here(const struct value *operand)
{
    return value_has(operand, TRAIT_FAILS) &&
           !(operand->item && operand->item->fenced && operand->item->kind == ITEM_DERIVED &&
             !value_has(operand, TRAIT_IN_PLACE));
}

void gate_add_for_join(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    const struct value *operands = comparison->operands;
    size_t failing = fails_here(&operands[1]);
    bool is_one_sided = !comparison->is_by_field && !(failing && fails_here(&operands[0]));
    if (is_one_sided && (!fails_here(&operands[failing]) || lone_key_is(condition, !failing)))
        return;
    if (is_one_sided && may_use_index(condition) && can_be_gated(condition, &operands[failing]))
        LIST_ADD(condition->level->text->analysis->arena, condition->gated, failing);
    else
        condition->hides_key = true;
}

bool gate_add_for_range(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    struct item_set keys = {0};
    for (size_t i = 0; comparison && i < comparison->count; i++) {
        if (!value_has(&comparison->operands[i], TRAIT_FAILS) && comparison->operands[i].column)
            keys = condition_own(condition, comparison->operands[i].reads);
    }
    if (keys.count != 1 || keys.items[0]->has_plain_join_key || comparison->is_by_field ||
        value_has(&condition->value, TRAIT_CARRIED) || comparison->operands[1].is_json_pattern ||
        comparison->node->kind == PG_QUERY__A__EXPR__KIND__AEXPR_IN || !may_use_index(condition))
        return false;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (value_has(operand, TRAIT_FAILS) &&
            (set_contains(operand->reads, keys.items[0]) || operand->type == TYPE_UNKNOWN ||
             (items_holdings(condition_own(condition, operand->reads)) & HOLDS_COSTLY_FILTER)))
            return false;
    }
    return gate_add(condition);
}

bool gate_add(struct condition *condition)
{
    const struct comparison *comparison = condition->value.comparison;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct value *operand = &comparison->operands[i];
        if (!value_has(operand, TRAIT_FAILS))
            continue;
        if (!can_be_gated(condition, operand) || condition->gated.count == MAX_GATES_OF_CONDITION) {
            condition->gated.count = 0;
            break;
        }
        LIST_ADD(condition->level->text->analysis->arena, condition->gated, i);
    }
    return condition->gated.count > 0;
}
