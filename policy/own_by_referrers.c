#include "policy/own_by_referrers.h"

#include "policy/predicate.h"

static const char *is_referenced(const struct dialect *dialect, const struct ownership *ownership,
                                 const char *const *values)
{
    const char *any = "";
    for (size_t i = 0; i < ownership->links.count; i++) {
        const struct foreign_key *key = ownership->links.items[i];
        any = arena_printf(dialect->arena, "%s%s%s", any, i ? " OR " : "",
                           predicate_finds_row(dialect, key,
                                               predicate_pick(dialect, ownership, values,
                                                              key->columns, key->column_count),
                                               false));
    }
    return ownership->links.count > 1 ? arena_printf(dialect->arena, "(%s)", any) : any;
}

static void add_link(struct catalog *catalog, struct relation *relation,
                     const struct foreign_key *link);

static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child)
{
    if (ownership->relation->kind != 'p')
        return "no key points into an inheritance child, so `referenced_by` cannot hold for it";
    for (size_t i = 0; i < ownership->links.count; i++) {
        struct foreign_key *link = ARENA_NEW(&catalog->arena, struct foreign_key);
        *link = *ownership->links.items[i];
        link->columns = arena_alloc(&catalog->arena, link->column_count, sizeof *link->columns);
        for (size_t n = 0; n < link->column_count; n++)
            link->columns[n] = relation_column(child, ownership->links.items[i]->columns[n]->name);
        add_link(catalog, child, link);
    }
    return NULL;
}

static const struct ownership_methods methods = {is_referenced, predicate_false, inherit};

static void add_link(struct catalog *catalog, struct relation *relation,
                     const struct foreign_key *link)
{
    struct ownership *ownership = ARENA_NEW(&catalog->arena, struct ownership);
    *ownership = relation->ownership ? *relation->ownership
                                     : (struct ownership){.kind = OWNED_BY_REFERRERS,
                                                          .methods = &methods,
                                                          .relation = relation,
                                                          .shares_rows = true,
                                                          .is_read_only = true};
    LIST_ADD(&catalog->arena, ownership->links, link);
    ownership_add_columns(&catalog->arena, ownership, link->columns, link->column_count);
    ownership->owner_column_count = ownership->column_count;
    ownership->stays_on_scan = ownership->links.count > 1;
    relation->ownership = ownership;
}

/* An heir has none of its parent's constraints, and yet its rows refer as well. */
static void have_checked(struct catalog *catalog, struct relation *table, struct foreign_key *key)
{
    LIST_ADD(&catalog->arena, table->policy_keys, key);
    for (size_t i = 0; table->kind != 'p' && i < table->children.count; i++)
        have_checked(catalog, table->children.items[i], key);
}

static const char *find_key(struct catalog *catalog, struct relation *relation,
                            struct column_of referrer, struct foreign_key **found)
{
    for (size_t i = 0; i < referrer.table->key_count; i++) {
        struct foreign_key *key = *found = &referrer.table->keys[i];
        if (key->parent == relation && !key->has_period &&
            column_list_has(key->columns, key->column_count, referrer.column))
            return key_matches_loosely(catalog, key);
    }
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].in_primary_key)
            return key_imply(catalog, referrer, (struct column_of){relation, &relation->columns[i]},
                             found);
    }
    return arena_printf(&catalog->arena,
                        "%s.%s has no foreign key to it, and it has no primary key to stand in",
                        referrer.table->name, referrer.column->name);
}

const char *own_by_referrer(struct catalog *catalog, struct relation *relation,
                            struct column_of referrer)
{
    struct foreign_key *key = NULL;
    const char *why_not = find_key(catalog, relation, referrer, &key);
    if (why_not)
        return why_not;
    have_checked(catalog, referrer.table, key);
    add_link(catalog, relation, key_backwards(catalog, key));
    return NULL;
}
