#include "rewrite/protect/lone_key.h"

/* Whether the planner could take some part of the condition to equate the key with a column. */
static bool may_equate(const struct condition *other, const struct value *key)
{
    if (!value_has(&other->value, TRAIT_EQUATES | TRAIT_SUBQUERY) ||
        other->level != key->item->level)
        return false;
    /* From PostgreSQL 18 on, the verifier sees a grouped column there, and not whose it is. */
    if (other->clause == IN_HAVING)
        return true;
    if (!other->equal || other->equal[0].type == TYPE_BOOL)
        return set_contains(other->value.reads, key->item);
    for (size_t i = 0; i < 2; i++) {
        const struct value *side = &other->equal[i];
        if (side->column ? side->output == key->output : set_contains(side->reads, key->item))
            return true;
    }
    return false;
}

bool lone_key_may_be_carried(const struct condition *condition, const struct value *key)
{
    const struct level *level = condition->level;
    const struct analysis *analysis = level->text->analysis;
    bool may = level->nearest || level->has_merged_column ||
               (!level->is_outermost && !level->is_tested &&
                analysis->equalities > value_has(&condition->value, TRAIT_EQUATES));
    for (size_t i = 0; !may && i < level->items.count; i++)
        may = level->items.items[i]->kind == ITEM_DERIVED &&
              set_contains(level->items.items[i]->lateral_reads, key->item);
    for (size_t i = 0; !may && i < analysis->conditions.count; i++)
        may = analysis->conditions.items[i] != condition &&
              may_equate(analysis->conditions.items[i], key);
    return may;
}

/* Whether the column is compared as its own index compares it. */
static bool keeps_type(const struct analysis *analysis, const struct value *key,
                       const struct value *other)
{
    oid own = catalog_base_type(analysis->catalog, key->type);
    oid type = catalog_base_type(analysis->catalog, other->type);
    bool are_texts =
        (own == TYPE_TEXT || own == TYPE_VARCHAR) && (type == TYPE_TEXT || type == TYPE_VARCHAR);
    bool needs_no_cast = own == type
                             ? own < FIRST_USER_OID || (key->type == own && other->type == own)
                             : are_texts || (type_is_integer(own) && type_is_integer(type));
    return needs_no_cast && own != TYPE_BOOL &&
           (!other->collation || other->collation == key->collation);
}

/* An index that gives one row is not intersected with another, unless both plans seem as dear. */
bool lone_key_is(const struct condition *condition, size_t side)
{
    const struct analysis *analysis = condition->level->text->analysis;
    const struct value *key = &condition->value.comparison->operands[side];
    const struct value *other = &condition->value.comparison->operands[!side];
    return key->column && key->item->level == condition->level && !key->item->concealing &&
           keeps_type(analysis, key, other) &&
           ((key->column->is_unique && !analysis->has_dear_subquery) ||
            !item_is_filtered_table(key->item)) &&
           !lone_key_may_be_carried(condition, key);
}
