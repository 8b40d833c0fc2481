#include "policy/implied_keys.h"

#include <string.h>

#include "common/utf8.h"

static struct relation *find_table(struct catalog *catalog, const struct relation *near,
                                   const char *name)
{
    const char *dot = strchr(name, '.');
    struct relation *table = catalog_relation(catalog, near->schema, name);
    if (!table && dot)
        table = catalog_relation(catalog, arena_copy(&catalog->arena, name, (size_t)(dot - name)),
                                 dot + 1);
    for (size_t i = 0; !table && i < catalog->schemas.count; i++) {
        if (catalog->schemas.items[i]->allowed)
            table = catalog_relation(catalog, catalog->schemas.items[i]->name, name);
    }
    return table;
}

const char *column_find(struct catalog *catalog, const struct relation *near, const char *name,
                        struct column_of *found)
{
    struct arena *arena = &catalog->arena;
    const char *dot = strrchr(name, '.');
    if (!dot)
        return arena_printf(arena, "\"%s\" names no column; write TABLE.COLUMN", name);
    found->table = find_table(catalog, near, arena_copy(arena, name, (size_t)(dot - name)));
    found->column = found->table ? relation_column(found->table, dot + 1) : NULL;
    if (!found->column || !strchr("rpmf", found->table->kind))
        return arena_printf(arena, "no table has the column \"%s\"; names are case-sensitive",
                            name);
    /* A row can move in from another partition, with a value that has had no check. */
    if (found->table->parents.count && found->table->parents.items[0]->kind == 'p')
        return arena_printf(arena, "\"%s\" is in a partition; name the column of the whole table",
                            name);
    return NULL;
}

/* Types of one family have a built-in `=` that agrees with the unique index. 0 for none. */
static oid family_of(const struct catalog *catalog, const struct column *column)
{
    const struct type *type = catalog_base_entry(catalog, column->type);
    if (!type || (type->id >= FIRST_USER_OID && type->kind != 'e'))
        return 0;
    if (type->id == TYPE_INT2 || type->id == TYPE_INT4)
        return TYPE_INT8;
    return type->id == TYPE_VARCHAR ? TYPE_TEXT : type->id;
}

/* Under a deferrable constraint, a second row can have the value until the transaction ends. */
static bool is_always_unique(struct column_of of)
{
    bool is_unique = false;
    for (size_t i = 0; !is_unique && i < of.table->unique_keys.count; i++) {
        const struct unique_key *key = &of.table->unique_keys.items[i];
        is_unique = key->elements.count == 1 && key->elements.items[0].column == of.column &&
                    !key->is_exclusion && !key->predicate_sql;
        for (size_t n = 0; n < of.table->deferrable_constraints.count; n++)
            is_unique &= strcmp(of.table->deferrable_constraints.items[n], key->name) != 0;
    }
    /* While a lock hides a table's unique keys, it cannot be written. */
    return of.column->is_unique && (is_unique || of.table->is_unread);
}

static struct foreign_key *new_key(struct arena *arena, const char *name, struct column_of from,
                                   struct column_of to)
{
    static const char *equals[] = {"OPERATOR(pg_catalog.=)"};
    static const oid any_built_in[] = {0};
    const struct column **columns = arena_alloc(arena, 2, sizeof *columns);
    columns[0] = from.column;
    columns[1] = to.column;
    struct foreign_key *key = ARENA_NEW(arena, struct foreign_key);
    *key = (struct foreign_key){.name = name,
                                .child = from.table,
                                .parent = to.table,
                                .column_count = 1,
                                .columns = columns,
                                .parent_columns = columns + 1,
                                .operators_sql = equals,
                                .operators = any_built_in,
                                .is_implied = true};
    return key;
}

const char *key_imply(struct catalog *catalog, struct column_of from, struct column_of to,
                      struct foreign_key **key)
{
    enum {
        NAME_BYTES = 63
    };
    struct arena *arena = &catalog->arena;
    if (to.table->kind != 'p' && to.table->children.count)
        return arena_printf(arena,
                            "no unique index covers both %s and its inheritance child %s, so a "
                            "row could have several owners; use partitions in place of inheritance",
                            to.table->name, to.table->children.items[0]->name);
    if (!is_always_unique(to))
        return arena_printf(arena,
                            "%s.%s is not unique by itself, so a row could have several owners; "
                            "give it a unique index that is neither partial nor deferrable",
                            to.table->name, to.column->name);
    if (!family_of(catalog, to.column) ||
        family_of(catalog, from.column) != family_of(catalog, to.column) ||
        from.column->collation != to.column->collation || to.column->loose_collation)
        return arena_printf(arena,
                            "%s.%s (%s) and %s.%s (%s) need the same built-in type and "
                            "deterministic collation, or else a foreign key",
                            from.table->name, from.column->name, from.column->type_sql,
                            to.table->name, to.column->name, to.column->type_sql);
    char *name = arena_printf(arena, "%s_%s_fkey", from.table->name, from.column->name);
    name[utf8_valid_prefix(name, strnlen(name, NAME_BYTES))] = '\0';
    *key = new_key(arena, name, from, to);
    return NULL;
}

struct foreign_key *key_backwards(struct catalog *catalog, const struct foreign_key *key)
{
    struct foreign_key *back = ARENA_NEW(&catalog->arena, struct foreign_key);
    *back = *key;
    back->role = KEY_BACKWARDS;
    back->child = key->parent;
    back->parent = key->child;
    back->columns = key->parent_columns;
    back->parent_columns = key->columns;
    return back;
}

void key_guard_orphans(struct catalog *catalog, const struct foreign_key *key)
{
    struct arena *arena = &catalog->arena;
    struct column_of own = {key->parent, key->parent_columns[0]};
    if (relation_accepts(key->child, key->name))
        return;
    struct foreign_key *guard = NULL;
    for (size_t i = 0; i < own.table->policy_keys.count; i++) {
        struct foreign_key *other = own.table->policy_keys.items[i];
        guard = other->role == KEY_UNHELD && other->columns[0] == own.column ? other : guard;
    }
    if (!guard) {
        guard = new_key(arena, own.column->name, own, own);
        /* Else the kind of error would tell whether another tenant's row has children. */
        LIST_ADD(arena, guard->holders, key_backwards(catalog, guard));
        guard->role = KEY_UNHELD;
        LIST_ADD(arena, own.table->policy_keys, guard);
    }
    LIST_ADD(arena, guard->holders, key_backwards(catalog, key));
}

const char *key_matches_loosely(struct catalog *catalog, const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *own = key->columns[i];
        const struct column *parent = key->parent_columns[i];
        if ((own->loose_collation && own->collation != parent->collation) ||
            (catalog_base_type(catalog, own->type) == TYPE_BPCHAR &&
             catalog_base_type(catalog, parent->type) == TYPE_VARCHAR))
            return arena_printf(&catalog->arena,
                                "column \"%s\" could match several tenants' rows; give it the type "
                                "and collation of the column that it points to",
                                own->name);
    }
    return NULL;
}

bool key_has_unseen_holders(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->holders.count; i++) {
        if (key->holders.items[i]->parent->has_row_security)
            return true;
    }
    return false;
}
