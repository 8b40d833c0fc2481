#include "policy/own_through_key.h"

#include <assert.h>
#include <string.h>

#include "policy/implied_keys.h"
#include "policy/predicate.h"

static const char *may_read(const struct dialect *dialect, const struct ownership *ownership,
                            const char *const *values)
{
    return predicate_finds_row(dialect, ownership->parent_key, values, false);
}

static const char *may_write(const struct dialect *dialect, const struct ownership *ownership,
                             const char *const *values)
{
    return predicate_finds_row(dialect, ownership->parent_key, values, true);
}

static bool may_have_orphans(const struct foreign_key *key)
{
    return !key->validated && !relation_accepts(key->child, key->name);
}

bool through_key_binds(const struct relation *child, const struct foreign_key *key)
{
    for (size_t i = 0; i < child->key_count; i++) {
        const struct foreign_key *own = &child->keys[i];
        if (own->enforced && !may_have_orphans(own) && foreign_keys_match(own, key))
            return true;
    }
    return false;
}

static const char *inherit(struct catalog *catalog, const struct ownership *ownership,
                           struct relation *child)
{
    struct foreign_key *key = ARENA_NEW(&catalog->arena, struct foreign_key);
    *key = *ownership->parent_key;
    key->columns = arena_alloc(&catalog->arena, key->column_count, sizeof *key->columns);
    bool has_columns = true;
    for (size_t i = 0; i < key->column_count; i++) {
        key->columns[i] = relation_column(child, ownership->columns[i]->name);
        has_columns &= key->columns[i] != NULL;
    }
    if (!has_columns ||
        (ownership->relation->kind != 'p' && !key->is_implied && !through_key_binds(child, key)))
        return arena_printf(
            &catalog->arena,
            "it lacks its parent's foreign key \"%s\"; add one like it, and validate it",
            key->name);
    own_through_key(catalog, child, key);
    return NULL;
}

static const struct ownership_methods methods = {may_read, may_write, inherit};

/* Between other types or collations, `=` need not mean what the key does. */
static bool is_plain_key(const struct foreign_key *key)
{
    const struct column *child = key->columns[0];
    const struct column *parent = key->parent_columns[0];
    return key->column_count == 1 && child->collation == parent->collation &&
           (child->type == parent->type ||
            (type_is_integer(child->type) && type_is_integer(parent->type)));
}

void own_through_key(struct catalog *catalog, struct relation *relation,
                     const struct foreign_key *key)
{
    assert(key->parent->ownership && !relation->ownership);
    const struct ownership *above = key->parent->ownership;
    struct ownership *ownership = ARENA_NEW(&catalog->arena, struct ownership);
    *ownership = (struct ownership){.kind = OWNED_THROUGH_KEY,
                                    .methods = &methods,
                                    .relation = relation,
                                    .columns = key->columns,
                                    .column_count = key->column_count,
                                    .owner_column_count = key->column_count,
                                    .parent_key = key,
                                    .follows_join = is_plain_key(key) && !above->shares_rows,
                                    .is_narrowed = above->is_narrowed,
                                    .shares_rows = above->shares_rows,
                                    .is_read_only = above->is_read_only};
    LIST_ADD(&catalog->arena, ownership->links, key);
    relation->ownership = ownership;
}

static const char *key_fault(struct catalog *catalog, const struct foreign_key *key)
{
    const char *loose = key_matches_loosely(catalog, key);
    if (loose)
        return loose;
    const char *fault = NULL;
    if (!key->enforced)
        fault = "is NOT ENFORCED; enforce it";
    else if (may_have_orphans(key))
        fault = "is NOT VALID, so a tenant could adopt rows that have no parent; run VALIDATE "
                "CONSTRAINT, or put the key under `accept`";
    else if (key->has_period)
        fault = "has a PERIOD, so a row can have several tenants' rows as parents; give the table "
                "a tenant column";
    return fault ? arena_printf(&catalog->arena, "foreign key \"%s\" %s", key->name, fault) : NULL;
}

const char *through_find_key(struct catalog *catalog, const struct relation *relation,
                             const char *name, const struct foreign_key **found)
{
    const struct column *column = relation_column(relation, name);
    size_t matches = 0;
    for (size_t i = 0; i < relation->key_count; i++) {
        const struct foreign_key *key = &relation->keys[i];
        bool named = strcmp(key->name, name) == 0;
        if (!named && !column_list_has(key->columns, key->column_count, column))
            continue;
        *found = key;
        if (named)
            return key_fault(catalog, key);
        matches++;
    }
    if (matches > 1)
        return arena_printf(
            &catalog->arena,
            "column \"%s\" is in several foreign keys; name the constraint, such as \"%s\"", name,
            (*found)->name);
    if (matches)
        return key_fault(catalog, *found);
    return arena_printf(
        &catalog->arena,
        column ? "column \"%s\" is in no foreign key; add one to the owning table, or name that "
                 "with `references: TABLE.COLUMN`"
               : "it has no column or foreign key \"%s\"; names are case-sensitive",
        name);
}
