/*
 * Row-level security as a second layer. The policy `rowfence` is restrictive and names the proxy's
 * role alone, so no other policy widens it and no other role feels it.
 *
 * It holds against any SQL that runs as that role, and assumes that such SQL cannot read the key or
 * become another role. A policy that read the setting directly would fall to a trigger that runs
 *     PERFORM set_config('rowfence.tenants', '{9}', true);
 * so it asks rowfence_checks.tenants(), which wants the proxy's signature (signed_tenants.sql). The
 * same signature covers the session's claims.
 */
#include <string.h>

#include "common/quote.h"
#include "policy/ruleset.h"
#include "setup/harden/script.h"

extern const char setup_refuse_escapes_sql[];
extern const char setup_signed_tenants_sql[];

/* The ctid of a row that is being checked and is not stored yet. */
#define UNSTORED_CTID "'(4294967295,0)'"

/* The subquery makes the server check the signature once for a scan. No tenant matches no row. */
static const char *signed_tenants(const struct dialect *dialect, const struct ownership *ownership)
{
    const char *type = ownership->tenant_type == TENANT_TEXT   ? "text"
                       : ownership->tenant_type == TENANT_UUID ? "uuid"
                                                               : "bigint";
    return arena_printf(dialect->arena, "ANY ((SELECT rowfence_checks.tenants()::%s[])::%s[])",
                        type, type);
}

static const char *signed_claim(const struct dialect *dialect, const char *name)
{
    AUTO_BUF struct buf literal = {0};
    quote_literal(&literal, name);
    return arena_printf(dialect->arena, "SELECT rowfence_checks.claim(%s)", literal.data);
}

static const char *parent_alias(const struct dialect *dialect)
{
    unsigned *count = dialect->context;
    return arena_printf(dialect->arena, "rowfence_%u", ++*count);
}

static void hand_over_function(struct script *script, const char *signature)
{
    buf_printf(script->sql, "ALTER FUNCTION %s OWNER TO %s;\nGRANT EXECUTE ON FUNCTION %s TO %s;\n",
               signature, script->owner, signature, script->role);
}

/* All of it goes to the tables' owner, who can then dump it and run the next script. */
static void add_signature_check(struct script *script)
{
    buf_printf(script->sql,
               "\nCREATE SCHEMA IF NOT EXISTS rowfence_checks;\n"
               "ALTER SCHEMA rowfence_checks OWNER TO %s;\n%s"
               "ALTER TABLE rowfence_checks.key OWNER TO %s;\n"
               "REVOKE ALL ON rowfence_checks.key FROM PUBLIC, %s;\n"
               "GRANT USAGE ON SCHEMA rowfence_checks TO %s;\n",
               script->owner, setup_signed_tenants_sql, script->owner, script->role, script->role);
    hand_over_function(script, "rowfence_checks.tenants()");
    hand_over_function(script, "rowfence_checks.claim(text)");
    script_comment(script, "This is a secret. Keep the script out of version control.");
    buf_printf(script->sql,
               "INSERT INTO rowfence_checks.key VALUES (1, decode('%s', 'hex'))\n"
               "    ON CONFLICT (id) DO UPDATE SET secret = excluded.secret;\n",
               script->options->row_security_key);
}

/*
 * A statement cannot see a parent that it has itself inserted, but a volatile function can. It runs
 * with the caller's rights, so the parent's policy applies within it.
 */
static const char *add_parent_function(struct script *script, const struct dialect *dialect,
                                       const struct relation *table)
{
    struct arena *arena = &script->arena;
    const struct ownership *ownership = table->ownership;
    const char **parameters = arena_alloc(arena, ownership->column_count, sizeof *parameters);
    AUTO_BUF struct buf types = {0};
    for (size_t i = 0; i < ownership->column_count; i++) {
        buf_printf(&types, "%s%s", i ? ", " : "", ownership->columns[i]->bare_type_sql);
        parameters[i] = arena_printf(arena, "$%zu", i + 1);
    }
    const char *name = arena_printf(arena, "rowfence_checks.has_parent_%u", table->id);
    buf_printf(script->sql,
               "CREATE OR REPLACE FUNCTION %s(%s) RETURNS boolean\n"
               "    LANGUAGE sql VOLATILE PARALLEL SAFE%s AS ",
               name, buf_text(&types),
               ownership->is_narrowed || ownership->shares_rows ? " SET search_path FROM CURRENT"
                                                                : "");
    quote_literal(script->sql,
                  arena_printf(arena, "SELECT %s",
                               ownership->methods->write(dialect, ownership, parameters)));
    buf_add_text(script->sql, ";\n");
    hand_over_function(script, arena_printf(arena, "%s(%s)", name, buf_text(&types)));
    return name;
}

static bool can_be_secured(const struct relation *table)
{
    return strchr("rp", table->kind);
}

struct conditions {
    const char *read;
    const char *write;
};

static struct conditions conditions_of(struct script *script, const struct relation *table)
{
    struct arena *arena = &script->arena;
    const struct ownership *ownership = table->ownership;
    unsigned aliases = 0;
    struct dialect dialect = spell_dialect(arena, script->catalog);
    dialect.context = &aliases;
    dialect.tenants = signed_tenants;
    dialect.claim = signed_claim;
    dialect.new_alias = parent_alias;
    dialect.parents_filter_themselves = true;
    for (size_t i = 0; i < ownership->links.count; i++)
        dialect.parents_filter_themselves &= can_be_secured(ownership->links.items[i]->parent);

    const char **values = predicate_columns(&dialect, spell_relation(arena, table),
                                            ownership->columns, ownership->column_count);
    struct conditions conditions = {ownership->methods->read(&dialect, ownership, values), NULL};
    conditions.write = ownership->shares_rows
                           ? ownership->methods->write(&dialect, ownership, values)
                           : conditions.read;
    /* Else resetting the settings would turn every claim into NULL, with no signature to fail. */
    if (ownership->shared_when || ownership->kind == OWNED_BY_ALL)
        conditions.read = arena_printf(
            arena, "(SELECT rowfence_checks.tenants()) IS NOT NULL AND %s", conditions.read);
    if (!ownership->parent_key || ownership->is_read_only)
        return conditions;
    const char *unstored =
        arena_printf(arena, "\n    OR ctid = " UNSTORED_CTID " AND %s(%s)",
                     add_parent_function(script, &dialect, table),
                     spell_columns(arena, ownership->columns, ownership->column_count));
    return (struct conditions){arena_printf(arena, "\n    %s%s", conditions.read, unstored),
                               arena_printf(arena, "\n    %s%s", conditions.write, unstored)};
}

/* All but rowfence_base, without which row security would hide every row from everyone. */
static void drop_restrictions(struct script *script, const char *table)
{
    static const char *const suffixes[] = {"", "_update", "_delete"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        buf_printf(script->sql, "DROP POLICY IF EXISTS rowfence%s ON %s;\n", suffixes[i], table);
}

/*
 * The server applies an UPDATE policy to row locks too, and the check of a key locks a shared row.
 * So where keys point to a table, only what an UPDATE stores can be held to the write condition.
 */
static void restrict_writes(struct script *script, const struct relation *table, const char *roles,
                            const char *may_write)
{
    const char *name = spell_relation(&script->arena, table);
    bool shares_rows = table->ownership->shares_rows;
    const char *update = NULL;
    if (!relation_takes(table, EVENT_UPDATE))
        update = "USING (true) WITH CHECK (false)";
    else if (shares_rows && !needs_on(&script->needs, table)->is_locked)
        update = arena_printf(&script->arena, "USING (%s)", may_write);
    if (update)
        buf_printf(script->sql,
                   "CREATE POLICY rowfence_update ON %s AS RESTRICTIVE FOR UPDATE TO %s %s;\n",
                   name, roles, update);
    if (shares_rows)
        buf_printf(
            script->sql,
            "CREATE POLICY rowfence_delete ON %s AS RESTRICTIVE FOR DELETE TO %s USING (%s);\n",
            name, roles, may_write);
}

static void secure_table(struct script *script, const struct relation *table, struct row row)
{
    const char *name = spell_relation(&script->arena, table);
    if (!script->owner) {
        script->owner = row_text(row, "owner");
        add_signature_check(script);
    }
    buf_add_byte(script->sql, '\n');
    if (!can_be_secured(table)) {
        script_comment(script, "%s cannot have row-level security; the proxy alone filters it.",
                       name);
        return;
    }
    struct conditions conditions = conditions_of(script, table);
    const char *roles =
        arena_printf(&script->arena, "%s%s", script->role, row_text(row, "other_bound_roles"));
    buf_printf(
        script->sql,
        "ALTER TABLE %s ENABLE ROW LEVEL SECURITY;\nDROP POLICY IF EXISTS rowfence_base ON %s;\n",
        name, name);
    drop_restrictions(script, name);
    buf_printf(script->sql,
               "CREATE POLICY rowfence_base ON %s TO %s USING (true);\n"
               "CREATE POLICY rowfence ON %s AS RESTRICTIVE TO %s USING (%s)",
               name, row_flag(row, "has_own_row_security") ? roles : "PUBLIC", name, roles,
               conditions.read);
    if (table->ownership->shares_rows)
        buf_printf(script->sql, "\n    WITH CHECK (%s)", conditions.write);
    buf_add_text(script->sql, ";\n");
    restrict_writes(script, table, roles, conditions.write);
}

void script_add_row_security(struct script *script, const PGresult *relations)
{
    buf_add_byte(script->sql, '\n');
    script_comment(script,
                   "The policy rowfence binds the role to the tenants in " RULESET_TENANTS_SETTING
                   ", which the proxy signs.");
    script_comment(
        script,
        "rowfence_base leaves other roles the rows that they see now. But those that own no table");
    script_comment(script,
                   "and lack BYPASSRLS can no longer use COPY FROM or pg_dump on these tables.");
    buf_add_text(script->sql, "SELECT FROM pg_catalog.set_config('search_path', ");
    quote_literal(script->sql, script->search_path);
    buf_add_text(script->sql, ", true);\n");
    for (struct row row = {relations, 0}; row.index < PQntuples(relations); row.index++) {
        const struct relation *table =
            catalog_relation_by_id(script->catalog, row_oid(row, "relation"));
        if (table && table->ownership && needs_on(&script->needs, table))
            secure_table(script, table, row);
        else if (table && table->access == ACCESS_SHARED && row_flag(row, "is_bound_alone"))
            drop_restrictions(script, spell_relation(&script->arena, table));
    }
    buf_printf(script->sql, "\n%s", setup_refuse_escapes_sql);
}
