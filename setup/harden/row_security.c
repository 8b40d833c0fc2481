/*
 * Row-level security as a second layer. The policy `rowfence` is restrictive and names the proxy's
 * role alone, so no other policy widens it and no other role feels it.
 *
 * It holds against any SQL that runs as that role, and assumes that such SQL cannot read the key or
 * become another role. A policy that read the setting directly would fall to a trigger that runs
 *     PERFORM set_config('rowfence.tenants', '{9}', true);
 * so it asks rowfence_checks.tenants(), which wants the proxy's signature (signed_tenants.sql).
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

static const char *parent_alias(const struct dialect *dialect)
{
    (void)dialect;
    return "parent";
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
               "REVOKE ALL ON rowfence_checks.key FROM PUBLIC, %s;\n",
               script->owner, setup_signed_tenants_sql, script->owner, script->role);
    hand_over_function(script, "rowfence_checks.tenants()");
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
               "    LANGUAGE sql VOLATILE PARALLEL SAFE AS ",
               name, buf_text(&types));
    quote_literal(script->sql,
                  arena_printf(arena, "SELECT %s",
                               ownership->methods->write(dialect, ownership, parameters)));
    buf_add_text(script->sql, ";\n");
    hand_over_function(script, arena_printf(arena, "%s(%s)", name, buf_text(&types)));
    return name;
}

static const char *policy_condition(struct script *script, const struct relation *table)
{
    struct arena *arena = &script->arena;
    const struct ownership *ownership = table->ownership;
    struct dialect dialect = spell_dialect(arena, script->catalog);
    dialect.tenants = signed_tenants;
    dialect.new_alias = parent_alias;
    dialect.parents_filter_themselves = true;
    const char *stored =
        ownership->methods->read(&dialect, ownership,
                                 predicate_columns(&dialect, spell_relation(arena, table),
                                                   ownership->columns, ownership->column_count));
    if (!ownership->parent_key)
        return stored;
    return arena_printf(arena, "\n    %s\n    OR ctid = " UNSTORED_CTID " AND %s(%s)", stored,
                        add_parent_function(script, &dialect, table),
                        spell_columns(arena, ownership->columns, ownership->column_count));
}

static void secure_table(struct script *script, const struct relation *table, struct row row)
{
    const char *name = spell_relation(&script->arena, table);
    if (!script->owner) {
        script->owner = row_text(row, "owner");
        add_signature_check(script);
    }
    buf_add_byte(script->sql, '\n');
    if (!strchr("rp", table->kind)) {
        script_comment(script, "%s cannot have row-level security; the proxy alone filters it.",
                       name);
        return;
    }
    const char *condition = policy_condition(script, table);
    const char *roles =
        arena_printf(&script->arena, "%s%s", script->role, row_text(row, "other_bound_roles"));
    buf_printf(script->sql,
               "ALTER TABLE %s ENABLE ROW LEVEL SECURITY;\n"
               "DROP POLICY IF EXISTS rowfence_base ON %s;\n"
               "DROP POLICY IF EXISTS rowfence ON %s;\n"
               "CREATE POLICY rowfence_base ON %s TO %s USING (true);\n"
               "CREATE POLICY rowfence ON %s AS RESTRICTIVE TO %s USING (%s);\n",
               name, name, name, name, row_flag(row, "has_own_row_security") ? roles : "PUBLIC",
               name, roles, condition);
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
    for (struct row row = {relations, 0}; row.index < PQntuples(relations); row.index++) {
        const struct relation *table =
            catalog_relation_by_id(script->catalog, row_oid(row, "relation"));
        if (table && (relation_is_owned(table) || script_reads_for_keys(script, table)))
            secure_table(script, table, row);
    }
    buf_printf(script->sql, "\n%s", setup_refuse_escapes_sql);
}
