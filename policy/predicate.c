#include "policy/predicate.h"

#include <string.h>

const char **predicate_columns(const struct dialect *dialect, const char *alias,
                               const struct column *const *columns, size_t count)
{
    const char **values = arena_alloc(dialect->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] =
            arena_printf(dialect->arena, "%s.%s", alias, dialect->name(dialect, columns[i]->name));
    return values;
}

const char **predicate_pick(const struct dialect *dialect, const struct ownership *ownership,
                            const char *const *values, const struct column *const *columns,
                            size_t count)
{
    const char **picked = arena_alloc(dialect->arena, count + 1, sizeof *picked);
    for (size_t i = 0; i < count; i++) {
        for (size_t n = 0; n < ownership->column_count; n++)
            picked[i] = ownership->columns[n] == columns[i] ? values[n] : picked[i];
    }
    return picked;
}

void ownership_add_columns(struct arena *arena, struct ownership *ownership,
                           const struct column *const *columns, size_t count)
{
    const struct column **all = arena_alloc(arena, ownership->column_count + count, sizeof *all);
    for (size_t i = 0; i < ownership->column_count; i++)
        all[i] = ownership->columns[i];
    for (size_t i = 0; i < count; i++) {
        if (!column_list_has(all, ownership->column_count, columns[i]))
            all[ownership->column_count++] = columns[i];
    }
    ownership->columns = all;
}

const char *predicate_parent_table(const struct dialect *dialect, const struct foreign_key *key)
{
    /* A key points into a table itself, never into its inheritance children. */
    bool has_heirs =
        key->role != KEY_BACKWARDS && key->parent->kind != 'p' && key->parent->children.count;
    return arena_printf(dialect->arena, "%s%s.%s", has_heirs ? "ONLY " : "",
                        dialect->name(dialect, key->parent->schema),
                        dialect->name(dialect, key->parent->name));
}

const char *predicate_key_match(const struct dialect *dialect, const struct foreign_key *key,
                                const char *parent, const char *const *values)
{
    const char *match = "";
    for (size_t i = 0; i < key->column_count; i++)
        match = arena_printf(dialect->arena, "%s%s%s.%s %s %s", match, i ? " AND " : "", parent,
                             dialect->name(dialect, key->parent_columns[i]->name),
                             predicate_key_equals(dialect->catalog, key, i), values[i]);
    return match;
}

const char *predicate_finds_row(const struct dialect *dialect, const struct foreign_key *key,
                                const char *const *values, bool to_write)
{
    const struct ownership *above = key->parent->ownership;
    const char *parent = dialect->new_alias(dialect);
    const char *match = predicate_key_match(dialect, key, parent, values);
    if (above && (!dialect->parents_filter_themselves || (to_write && above->shares_rows))) {
        predicate_function *predicate = to_write ? above->methods->write : above->methods->read;
        const char **columns =
            predicate_columns(dialect, parent, above->columns, above->column_count);
        match =
            arena_printf(dialect->arena, "%s AND %s", match, predicate(dialect, above, columns));
        struct dialect plain = *dialect;
        plain.filters_parents_twice = false;
        if (dialect->filters_parents_twice && !above->stays_on_scan)
            match = arena_printf(dialect->arena, "%s AND %s IS TRUE", match,
                                 predicate(&plain, above, columns));
    }
    return arena_printf(dialect->arena, "EXISTS (SELECT FROM %s %s WHERE %s)",
                        predicate_parent_table(dialect, key), parent, match);
}

const char *predicate_false(const struct dialect *dialect, const struct ownership *ownership,
                            const char *const *values)
{
    (void)dialect, (void)ownership, (void)values;
    return "false";
}

/* A schema's own `=` would be chosen over the built-in one for varchar or a domain. */
const char *predicate_equals(const struct catalog *catalog, const struct column *column)
{
    oid base = catalog_base_type(catalog, column->type);
    if (base == column->type && base != TYPE_VARCHAR)
        return "=";
    for (const struct operator_entry *entry = catalog_operators(catalog, "="); entry;
         entry = entry->next_of_name) {
        if (entry->id >= FIRST_USER_OID && (entry->left == column->type || entry->left == base))
            return base < FIRST_USER_OID ? "OPERATOR(pg_catalog.=)" : "=";
    }
    return "=";
}

/* With an empty search path, `=` on citext would compare as text does, unlike the constraint. */
const char *predicate_key_equals(const struct catalog *catalog, const struct foreign_key *key,
                                 size_t position)
{
    const struct column *parent = key->parent_columns[position];
    bool is_plain = strcmp(key->operators_sql[position], "OPERATOR(pg_catalog.=)") == 0 &&
                    key->columns[position]->type == parent->type && parent->type < FIRST_USER_OID;
    return is_plain ? predicate_equals(catalog, parent) : key->operators_sql[position];
}
