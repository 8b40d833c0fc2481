#include "setup/check/key_sql.h"

#include <string.h>

#include "setup/spell.h"

/* The catalog says neither which keys are MATCH FULL, nor which are deferred from the start. */
static bool is_known_whole(const struct foreign_key *key)
{
    return key->column_count == 1 && !key->deferrable;
}

static const char *replacement(struct arena *arena, const struct foreign_key *key,
                               const char *columns, const char *parent_columns, const char *actions)
{
    const char *name = spell_name(arena, key->name);
    return arena_printf(arena,
                        "ALTER TABLE %s DROP CONSTRAINT %s, ADD CONSTRAINT %s FOREIGN KEY (%s) "
                        "REFERENCES %s (%s)%s;",
                        spell_relation(arena, key->child), name, name, columns,
                        spell_relation(arena, key->parent), parent_columns, actions);
}

const char *key_sql_without_actions(struct arena *arena, const struct foreign_key *key)
{
    return is_known_whole(key) ? replacement(arena, key, spell_columns(arena, key->columns, 1),
                                             spell_columns(arena, key->parent_columns, 1), "")
                               : NULL;
}

static bool is_unique_on(const struct relation *table, const struct column *const pair[2])
{
    for (size_t i = 0; i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        if (key->elements.count == 2 && !key->is_exclusion && !key->predicate_sql &&
            column_list_has(pair, 2, key->elements.items[0].column) &&
            column_list_has(pair, 2, key->elements.items[1].column))
            return true;
    }
    return false;
}

static const char *action_sql(struct arena *arena, const char *event, char action,
                              const char *column)
{
    if (action == 'c' || action == 'r')
        return arena_printf(arena, " ON %s %s", event, action == 'c' ? "CASCADE" : "RESTRICT");
    return action == 'n' ? arena_printf(arena, " ON %s SET NULL (%s)", event, column) : "";
}

const char *key_sql_with_tenant(struct arena *arena, const struct catalog *catalog,
                                const struct foreign_key *key)
{
    const struct column *own[] = {ownership_tenant_column(key->child), key->columns[0]};
    const struct column *parents[] = {ownership_tenant_column(key->parent), key->parent_columns[0]};
    /* Only ON DELETE SET NULL, from version 15, can be kept from setting the tenant column too. */
    bool would_set_tenant = strchr("nd", key->on_update) || key->on_delete == 'd' ||
                            (key->on_delete == 'n' && catalog->server_version < 150000);
    bool would_miss_rows = !own[0] || !own[0]->not_null || !parents[0] || !parents[0]->not_null;
    if (!is_known_whole(key) || would_miss_rows || would_set_tenant || own[0] == own[1] ||
        own[0]->type != parents[0]->type)
        return NULL;
    const char *column = spell_name(arena, own[1]->name);
    const char *parent_columns = spell_columns(arena, parents, 2);
    const char *sql =
        replacement(arena, key, spell_columns(arena, own, 2), parent_columns,
                    arena_printf(arena, "%s%s", action_sql(arena, "UPDATE", key->on_update, column),
                                 action_sql(arena, "DELETE", key->on_delete, column)));
    if (is_unique_on(key->parent, parents))
        return sql;
    /* Several keys may ask for the same index. */
    const char *index =
        arena_printf(arena, "%s_%s_%s_key", key->parent->name, parents[1]->name, parents[0]->name);
    return arena_printf(arena, "CREATE UNIQUE INDEX IF NOT EXISTS %s ON %s (%s); %s",
                        spell_name(arena, index), spell_relation(arena, key->parent),
                        parent_columns, sql);
}
