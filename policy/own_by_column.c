#include "policy/own_by_column.h"

#include <assert.h>

#include "policy/predicate.h"

static const char *is_tenant(const struct dialect *dialect, const struct ownership *ownership,
                             const char *const *values)
{
    assert(ownership->kind == OWNED_BY_COLUMN && ownership->column_count == 1);
    return arena_printf(dialect->arena, "%s %s %s", values[0],
                        predicate_equals(dialect->catalog, ownership->tenant_column),
                        dialect->tenants(dialect, ownership));
}

static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child)
{
    return own_by_column(catalog, child, ownership->tenant_column->name);
}

static const struct ownership_methods methods = {is_tenant, is_tenant, inherit};

static bool find_tenant_type(const struct catalog *catalog, struct ownership *ownership)
{
    oid type = ownership->tenant_column->type;
    int32_t typmod = ownership->tenant_column->typmod;
    for (const struct type *domain;
         (domain = catalog_type_by_id(catalog, type)) && domain->kind == 'd'; type = domain->base) {
        if (typmod < 0)
            typmod = domain->base_typmod;
    }
    ownership->tenant_max_characters = type == TYPE_VARCHAR && typmod > 4 ? typmod - 4 : 0;
    static const oid types[] = {TYPE_INT2, TYPE_INT4, TYPE_INT8, TYPE_TEXT, TYPE_UUID};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        ownership->tenant_type = (enum tenant_type)i;
        if (types[i] == (type == TYPE_VARCHAR ? TYPE_TEXT : type))
            return true;
    }
    return false;
}

bool column_confuses_tenants(const struct relation *relation, const struct column *column)
{
    return column->loose_collation && !relation_accepts(relation, column->name);
}

const char *own_by_column(struct catalog *catalog, struct relation *relation, const char *name)
{
    struct arena *arena = &catalog->arena;
    const struct column *column = relation_column(relation, name);
    if (!column)
        return arena_printf(arena, "it has no column \"%s\"; names are case-sensitive", name);
    if (column_confuses_tenants(relation, column))
        return arena_printf(arena,
                            "the collation of tenant column \"%s\" takes different tenants as "
                            "equal; give it a deterministic one, or put the column under `accept`",
                            name);
    struct ownership *ownership = ARENA_NEW(arena, struct ownership);
    *ownership = (struct ownership){.kind = OWNED_BY_COLUMN,
                                    .methods = &methods,
                                    .relation = relation,
                                    .columns = &ownership->tenant_column,
                                    .column_count = 1,
                                    .owner_column_count = 1,
                                    .stays_on_scan = true,
                                    .is_cheap = true,
                                    .tenant_column = column};
    if (!find_tenant_type(catalog, ownership))
        return arena_printf(
            arena,
            "tenant column \"%s\" is %s, not smallint, integer, bigint, text, varchar or uuid",
            name, column->type_sql);
    relation->ownership = ownership;
    return NULL;
}
