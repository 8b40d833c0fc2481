#include "rewrite/model/estimates.h"

#include "common/words.h"
#include "rewrite/model/safety.h"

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

static bool is_time(const struct analysis *analysis, const struct value *value)
{
    const struct type *type = catalog_base_entry(analysis->catalog, value->type);
    return type && type->category == 'D' && type->id < FIRST_USER_OID;
}

const struct value *estimates_exposed(const struct analysis *analysis, const char *name,
                                      const struct value *left, const struct value *right)
{
    if (words_contain("= <>", name) ||
        (safety_is_comparison(name) && is_time(analysis, has_samples(left) ? left : right)))
        return NULL;
    if (has_samples(left) && may_be_constant(right))
        return right;
    return has_samples(right) && may_be_constant(left) ? left : NULL;
}

bool estimates_expose_elements(const struct value *left, const struct value *array)
{
    return has_samples(array) && may_be_constant(left);
}
