/* A regclass and its kin print their object's name, so none is ever made of a hidden object. */
#include <string.h>

#include "rewrite/catalogs/catalogs.h"
#include "rewrite/catalogs/operands.h"
#include "rewrite/catalogs/text_search.h"
#include "rewrite/model/facts.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/literals.h"

bool catalogs_cast(struct level *level, const PgQuery__TypeCast *cast, struct value *from, oid type)
{
    struct text *text = level->text;
    const struct type *target = catalog_type_by_id(text->analysis->catalog, type);
    if (!target || type >= FIRST_USER_OID || text->analysis->refused)
        return false;
    const struct type *element = catalog_type_by_id(text->analysis->catalog, target->element);
    const struct naming *naming = naming_find((element ? element : target)->name);
    if (!naming)
        return false;
    if (!element && search_name_is_plain(text, cast->arg, naming))
        return true;

    struct operand operand = {text, cast->arg, layout_cast_operand(text, cast), from, from};
    if (element)
        operand_keep_objects(&operand, naming);
    else
        operand_keep_object(&operand, naming);
    if (cast->location < 0) {
        struct operand prefix = operand;
        prefix.range =
            (struct range){token_at(text, cast->type_name->location), operand.range.first};
        OPERAND(&prefix, TYPE_PREFIX);
        OPERAND(&operand, TO_REG, .naming = naming);
    }
    from->traits |= TRAIT_RENAMED;
    return true;
}

/* The type of all the values that have one, or 0. */
static oid only_type(const struct value *values, size_t count)
{
    oid type = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i].type == TYPE_UNKNOWN)
            continue;
        if (!values[i].type || (type && type != values[i].type))
            return 0;
        type = values[i].type;
    }
    return type;
}

/* '{}' names no role, which the verifier sees more easily of ARRAY[]. */
static void type_empty_privileges(struct text *text, const Node *const *nodes, struct value *values,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!literal_is_string(nodes[i]) || strcmp(literal_string(text, nodes[i]), "{}") != 0)
            continue;
        FACT(text, REPLACED, range_at(token_at(text, nodes[i]->a_const->location)),
             .name = "CAST(ARRAY[] AS pg_catalog.aclitem[])");
        value_set_type(text->analysis, &values[i], TYPE_ACLITEM_ARRAY, -1);
        values[i].traits |= TRAIT_RENAMED | TRAIT_EDITED;
    }
}

void catalogs_share_type(struct level *level, const Node *const *nodes, struct value *values,
                         size_t count)
{
    struct text *text = level->text;
    struct analysis *analysis = text->analysis;
    text_search_share_type(text, nodes, values, count);
    oid type = only_type(values, count);
    if (analysis->refused || type >= FIRST_USER_OID ||
        !catalog_type_names_objects(analysis->catalog, type))
        return;
    if (type == TYPE_ACLITEM_ARRAY)
        type_empty_privileges(text, nodes, values, count);
    const struct naming *naming = naming_find(catalog_type_by_id(analysis->catalog, type)->name);
    for (size_t i = 0; naming && i < count; i++) {
        if (!literal_is_string(nodes[i]))
            continue;
        size_t at = token_at(text, nodes[i]->a_const->location);
        struct operand operand = {text, nodes[i], {at, at + 1}, &values[i], &values[i]};
        operand_keep_object(&operand, naming);
        OPERAND(&operand, TO_REG, .naming = naming);
        value_set_type(analysis, &values[i], type, -1);
        values[i].traits |= TRAIT_IN_PLACE | TRAIT_RENAMED;
    }
}
