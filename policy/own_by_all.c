#include "policy/own_by_all.h"

#include "policy/predicate.h"

/* Always true. It names a column, by which the verifier knows whose filter this is. */
static const char *is_any_row(const struct dialect *dialect, const struct ownership *ownership,
                              const char *const *values)
{
    (void)ownership;
    return arena_printf(dialect->arena, "((%s IS NULL) IS NOT NULL)", values[0]);
}

static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child);

static const struct ownership_methods methods = {is_any_row, predicate_false, inherit};

static const char *own(struct catalog *catalog, struct relation *relation,
                       const struct column *column)
{
    if (!column)
        return "it has no stored column";
    struct ownership *ownership = ARENA_NEW(&catalog->arena, struct ownership);
    *ownership = (struct ownership){.kind = OWNED_BY_ALL,
                                    .methods = &methods,
                                    .relation = relation,
                                    .owner_column_count = 1,
                                    .shares_rows = true,
                                    .is_read_only = true};
    ownership_add_columns(&catalog->arena, ownership, &column, 1);
    relation->ownership = ownership;
    return NULL;
}

static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child)
{
    return own(catalog, child, relation_column(child, ownership->columns[0]->name));
}

const char *own_by_all(struct catalog *catalog, struct relation *relation)
{
    size_t at = 0;
    while (at < relation->column_count && relation->columns[at].generated == 'v')
        at++;
    return own(catalog, relation, at < relation->column_count ? &relation->columns[at] : NULL);
}
