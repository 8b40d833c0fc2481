#include "rewrite/model/value.h"

#include <string.h>

#include "rewrite/model/types.h"

bool set_contains(struct item_set set, const struct item *item)
{
    for (size_t i = 0; i < set.count; i++) {
        if (set.items[i] == item)
            return true;
    }
    return false;
}

struct item_set set_of(struct analysis *analysis, struct item *item)
{
    struct item **items = ARENA_NEW(analysis->arena, struct item *);
    items[0] = item;
    return (struct item_set){items, 1};
}

struct item_set set_union(struct analysis *analysis, struct item_set left, struct item_set right)
{
    if (!left.count)
        return right;
    struct item **items = NULL;
    size_t count = left.count;
    for (size_t i = 0; i < right.count; i++) {
        if (set_contains(left, right.items[i]))
            continue;
        if (!items) {
            items = arena_alloc(analysis->arena, left.count + right.count, sizeof *items);
            for (size_t n = 0; n < left.count; n++)
                items[n] = left.items[n];
        }
        items[count++] = right.items[i];
    }
    return items ? (struct item_set){items, count} : left;
}

bool value_collations_conflict(const struct value *left, const struct value *right)
{
    if (left->collation == EXPLICIT_COLLATION || right->collation == EXPLICIT_COLLATION)
        return false;
    if (left->collation == DOUBTFUL_COLLATION || right->collation == DOUBTFUL_COLLATION)
        return true;
    return left->collation && right->collation && left->collation != right->collation;
}

oid value_joint_collation(const struct value *left, const struct value *right)
{
    if (value_collations_conflict(left, right))
        return DOUBTFUL_COLLATION;
    return left->collation == EXPLICIT_COLLATION || !right->collation ? left->collation
                                                                      : right->collation;
}

oid value_outer_collation(const struct value *column)
{
    return column->collation == EXPLICIT_COLLATION ? DOUBTFUL_COLLATION : column->collation;
}

void value_absorb(struct analysis *analysis, struct value *whole, const struct value *part)
{
    whole->traits |= part->traits;
    whole->reads = set_union(analysis, whole->reads, part->reads);
    whole->feeds = set_union(analysis, whole->feeds, part->feeds);
    if (value_collations_conflict(whole, part))
        value_may_fail(whole);
    whole->collation = value_joint_collation(whole, part);
}

bool value_has(const struct value *value, unsigned traits)
{
    return value->traits & traits;
}

void value_may_fail(struct value *value)
{
    if (!value_has(value, TRAIT_VARIES))
        value->traits |= TRAIT_VARIES | TRAIT_COSTLESS;
    value->traits |= TRAIT_FAILS;
    value->feeds = value->reads;
}

bool value_is_repeatable(const struct value *value)
{
    return !value_has(value, TRAIT_VOLATILE | TRAIT_SUBQUERY | TRAIT_IN_PLACE | TRAIT_EDITED);
}

void value_set_type(struct analysis *analysis, struct value *value, oid type, int32_t typmod)
{
    value->type = type;
    value->digits = type_digits(analysis->catalog, type, typmod);
    const struct type *entry = catalog_type_by_id(analysis->catalog, type);
    if (!entry || type == TYPE_RECORD)
        return;
    /* Strings and arrays keep the collation of what they are made from. */
    if (!value->collation || !strchr("SA", entry->category))
        value->collation = entry->collation;
    value->traits &= ~(unsigned)TRAIT_NAMES_OBJECTS;
    if (catalog_type_names_objects(analysis->catalog, type))
        value->traits |= TRAIT_NAMES_OBJECTS;
}

void value_set_column_type(struct analysis *analysis, struct value *value,
                           const struct column *column)
{
    value_set_type(analysis, value, column->type, column->typmod);
    value->collation = column->collation;
    value->traits |= column->loose_collation ? TRAIT_LOOSE_COLLATION : 0;
}

const struct value *value_source(const struct value *value)
{
    while (value->passes)
        value = &value->passes->value;
    return value;
}

bool value_is_scalar(const struct analysis *analysis, const struct value *value)
{
    const struct type *type = catalog_base_entry(analysis->catalog, value->type);
    return type && !type->element && !type->relation && type->id != TYPE_RECORD &&
           !value->is_parameter;
}

void value_check_mixing(const struct text *text, const struct value *values, size_t count)
{
    size_t present = 0;
    size_t naming = 0;
    size_t certain = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].is_null && !value_has(&values[i], TRAIT_NAMES_OBJECTS))
            continue;
        present++;
        naming += value_has(&values[i], TRAIT_NAMES_OBJECTS);
        /* The trait alone proves nothing: a number taken from beside a regclass has it too. */
        certain += catalog_type_names_objects(text->analysis->catalog, values[i].type);
    }
    if (naming && present > 1 && certain < present)
        refusal_hint(
            refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "object-name",
                   "a regclass, regtype or similar value cannot be mixed with another type"),
            "Cast each value to the same type, such as oid or text.");
}

struct value value_of_branches(const struct text *text, const struct value *branches, size_t count)
{
    struct analysis *analysis = text->analysis;
    struct value result = {.type = TYPE_UNKNOWN};
    bool bounded = true;
    bool converts_safely = true;
    value_check_mixing(text, branches, count);
    for (size_t i = 0; i < count; i++) {
        const struct value *branch = &branches[i];
        value_absorb(analysis, &result, branch);
        result.is_row |= branch->is_row;
        bounded &= branch->digits || branch->is_null;
        result.digits = branch->digits > result.digits ? branch->digits : result.digits;
        /* The client chooses a parameter's type, and with it the cast of every other branch. */
        converts_safely &= !branch->is_parameter;
        if (branch->type == TYPE_UNKNOWN)
            continue;
        oid type = catalog_base_type(analysis->catalog, branch->type);
        result.type = result.type == TYPE_UNKNOWN ? type : type_in_common(result.type, type);
    }
    if (result.type == TYPE_UNKNOWN)
        result.type = TYPE_TEXT;
    if (!converts_safely)
        result.type = 0;
    if (!bounded || !result.type)
        result.digits = 0;
    if (!result.type)
        value_may_fail(&result);
    return result;
}

static bool is_polymorphic(const struct type *type)
{
    return type->kind == 'p' && strncmp(type->name, "any", 3) == 0;
}

static bool fits_polymorphic(const struct type *value, const struct type *argument)
{
    if (strstr(argument->name, "nonarray"))
        return !value->element;
    if (strstr(argument->name, "array"))
        return value->element;
    if (strstr(argument->name, "range"))
        return value->kind == 'r' || value->kind == 'm';
    return !strstr(argument->name, "enum") || value->kind == 'e';
}

bool value_may_pass(const struct analysis *analysis, const struct value *value, oid argument)
{
    const struct catalog *catalog = analysis->catalog;
    const struct type *to = catalog_base_entry(catalog, argument);
    const struct type *from = catalog_base_entry(catalog, value->type);
    if (!to || value->type == TYPE_UNKNOWN)
        return true;
    if (!from) {
        /* A type that nothing in the statement has can still be reached by an implicit cast. */
        bool reachable = analysis_has_type(analysis, to->id) || to->relation || to->element;
        for (size_t i = 0; !reachable && i < catalog->casts.count; i++) {
            const struct cast *cast = &catalog->casts.items[i];
            reachable = cast->target == to->id && cast->context == 'i' &&
                        analysis_has_type(analysis, cast->source);
        }
        return reachable;
    }
    if (from == to)
        return true;
    if (is_polymorphic(to))
        return fits_polymorphic(from, to);
    if (from->element && to->element)
        return value_may_pass(analysis, &(struct value){.type = from->element}, to->element);
    if (from->relation || from->id == TYPE_RECORD)
        return to->relation || to->id == TYPE_RECORD;
    const struct cast *cast = catalog_cast(catalog, from->id, to->id);
    return cast && cast->context == 'i';
}
