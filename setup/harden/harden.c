#include "setup/harden/harden.h"

#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "common/terminal.h"
#include "common/utf8.h"
#include "common/words.h"
#include "loader/expressions.h"
#include "loader/rules.h"
#include "loader/snapshot.h"
#include "policy/concealed.h"
#include "policy/expression.h"

extern const char setup_column_rights_sql[];
extern const char setup_function_rights_sql[];
extern const char setup_narrow_role_sql[];
extern const char setup_quiet_log_sql[];
extern const char setup_relation_rights_sql[];

void script_comment(struct script *script, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(&script->arena, format, arguments);
    va_end(arguments);
    for (char *at = text; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
    buf_add_text(script->sql, "-- ");
    terminal_add_text(script->sql, text, strlen(text));
    buf_add_byte(script->sql, '\n');
}

static void add_role(struct script *script)
{
    const char *role = script->role;
    script_comment(script,
                   "From `rowfence harden`. Run it again when tables or the policy change.");
    script_comment(script,
                   "It needs the rights of the tables' owner, and CREATEROLE to make the role.");
    script_comment(
        script,
        "Then give the role a password (in psql: \\password %s), and name it in `upstream`.", role);
    buf_add_text(script->sql, "BEGIN;\nSET LOCAL client_encoding = 'UTF8';\n"
                              "SET LOCAL client_min_messages = warning;\n"
                              "SET LOCAL rowfence.role = ");
    quote_literal(script->sql, script->options->role);
    buf_printf(script->sql, ";\n\n%s%s", setup_narrow_role_sql, setup_quiet_log_sql);
    if (!script->options->read_only)
        script_comment(script, "COPY FROM passes through a temporary table.");
    buf_printf(script->sql, "GRANT CONNECT%s ON DATABASE %s TO %s;\n",
               script->options->read_only ? "" : ", TEMPORARY",
               spell_name(&script->arena, script->catalog->database), role);
}

static void grant_schema(struct script *script, const char *schema)
{
    if (!schema_is_system(schema) && !map_put_text(&script->schemas, schema, script))
        buf_printf(script->sql, "GRANT USAGE ON SCHEMA %s TO %s;\n",
                   spell_name(&script->arena, schema), script->role);
}

static void grant_schemas(struct script *script)
{
    const struct catalog *catalog = script->catalog;
    for (size_t i = 0; i < catalog->schemas.count; i++)
        if (catalog->schemas.items[i]->allowed)
            grant_schema(script, catalog->schemas.items[i]->name);
    for (size_t i = 0; i < catalog->types.count; i++)
        if (catalog->types.items[i]->allowed)
            grant_schema(script, catalog->types.items[i]->schema);
}

static bool is_written(const struct script *script, const struct relation *relation)
{
    return relation_takes(relation, EVENT_INSERT | EVENT_UPDATE) && !script->options->read_only;
}

static bool is_called_by_policy(const struct catalog *catalog, const struct function *function)
{
    static const char field[] = "funcid"; /* of a call, and the end of an operator's `opfuncid` */
    for (size_t i = 0; i < catalog->expressions.count; i++)
        for (const char *at = catalog->expressions.items[i]->tree; at && (at = strstr(at, field));)
            if (strtoul(at += strlen(field), NULL, 10) == function->id)
                return true;
    return false;
}

static void grant_functions(struct script *script, const PGresult *functions)
{
    oid granted = 0;
    for (struct row row = {functions, 0}; row.index < PQntuples(functions); row.index++) {
        const struct function *function =
            catalog_function_by_id(script->catalog, row_oid(row, "function"));
        const struct relation *user =
            catalog_relation_by_id(script->catalog, row_oid(row, "relation"));
        if (!function || function->id == granted ||
            !(function->allowed || (user && is_written(script, user)) ||
              is_called_by_policy(script->catalog, function)))
            continue;
        granted = function->id;
        grant_schema(script, function->schema);
        if (!row_flag(row, "is_public"))
            buf_printf(script->sql, "GRANT EXECUTE ON FUNCTION %s TO %s;\n",
                       row_text(row, "signature"), script->role);
    }
}

static void grant(struct script *script, const char *privileges, const struct relation *relation)
{
    grant_schema(script, relation->schema);
    if (privileges)
        buf_printf(script->sql, "GRANT %s ON %s TO %s;\n", privileges,
                   spell_relation(&script->arena, relation), script->role);
}

/*
 * REVOKE on a table takes its columns' grants with it, so the operator's own are made again. Where
 * they stand in place of the whole table, they are not widened.
 */
static void keep_column_grant(struct script *script, struct rights *rights, struct row row)
{
    const struct relation *table = rights->relation;
    enum privilege privilege = 0;
    while (strcmp(privilege_names[privilege], row_text(row, "privilege")) != 0)
        privilege++;
    unsigned bit = 1U << privilege;
    if (script->options->read_only &&
        (privilege == PRIVILEGE_INSERT || privilege == PRIVILEGE_UPDATE))
        return;
    bool narrows = !row_flag(row, "has_whole_table") && table->access != ACCESS_NONE;
    AUTO_BUF struct buf kept = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        bool is_allowed = !column_is_concealed(column) || rights->on_columns[i] & bit;
        if (is_allowed && words_contain(row_text(row, "columns"),
                                        arena_printf(&script->arena, "%d", column->number)))
            buf_printf(&kept, "%s%s", kept.length ? ", " : "",
                       spell_name(&script->arena, column->name));
        rights->on_columns[i] &= narrows ? ~bit : ~0U;
    }
    rights->on_table &= narrows ? ~bit : ~0U;
    if (kept.length)
        grant(script,
              arena_printf(&script->arena, "%s (%s)", privilege_names[privilege], kept.data),
              table);
}

static void explain_hidden_columns(struct script *script, const struct rights *rights)
{
    const struct relation *table = rights->relation;
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_hidden && rights->on_columns[i] & 1U << PRIVILEGE_SELECT)
            script_comment(script, "%s is hidden, but a filter, a mask or a key's check reads it.",
                           spell_name(&script->arena, table->columns[i].name));
}

/* Returns whether the policy needs any. */
static bool grant_privileges(struct script *script, const struct relation *relation)
{
    const struct rights *needed = needs_on(&script->needs, relation);
    size_t size = relation->column_count * sizeof *needed->on_columns;
    struct rights rights = {relation, .on_columns = arena_alloc(&script->arena, size + 1, 1)};
    if (needed) {
        rights.on_table = needed->on_table;
        memcpy(rights.on_columns, needed->on_columns, size);
    }
    for (struct row row = {script->column_grants, 0}; row.index < PQntuples(row.result);
         row.index++)
        if (row_oid(row, "relation") == relation->id)
            keep_column_grant(script, &rights, row);
    if (needed) {
        grant(script, rights_sql(&script->arena, &rights), relation);
        explain_hidden_columns(script, &rights);
    }
    return needed;
}

static void grant_relation(struct script *script, const struct relation *relation, struct row row)
{
    const char *name = spell_relation(&script->arena, relation);
    bool is_needed = grant_privileges(script, relation);
    if (row_flag(row, "is_public") &&
        (relation->conceals_columns || (!is_needed && relation->access == ACCESS_NONE)))
        script_comment(script, "Every role can use %s. To end that: REVOKE ALL ON %s FROM PUBLIC;",
                       name, name);
    if (script->options->read_only)
        return;
    bool draws = (is_written(script, relation) || relation->is_stored_into) &&
                 !relation_is_partition(relation);
    for (size_t i = 0; draws && i < relation->sequences.count; i++)
        grant(script, "USAGE", relation->sequences.items[i]);
    if (relation_takes(relation, EVERY_WRITE_EVENT) && row_text(row, "triggers")[0])
        script_comment(script, "Its triggers (%s) run as this role: grant what they use.",
                       row_text(row, "triggers"));
}

static bool grant_relations(struct script *script, const PGresult *relations, struct error *error)
{
    buf_add_byte(script->sql, '\n');
    for (struct row row = {relations, 0}; row.index < PQntuples(relations); row.index++) {
        const struct relation *relation =
            catalog_relation_by_id(script->catalog, row_oid(row, "relation"));
        if (relation && row_flag(row, "is_owner"))
            return error_set(error,
                             "role %s has an owner's rights on %s, which no grant can narrow; "
                             "name a new role with --role",
                             script->role, spell_relation(&script->arena, relation));
        if (relation && row_flag(row, "has_grants"))
            buf_printf(script->sql, "REVOKE ALL ON %s FROM %s;\n",
                       spell_relation(&script->arena, relation), script->role);
    }
    script_comment(
        script,
        "The proxy never reads a view itself: REFERENCES only keeps it in information_schema.");
    for (struct row row = {relations, 0}; row.index < PQntuples(relations); row.index++) {
        const struct relation *relation =
            catalog_relation_by_id(script->catalog, row_oid(row, "relation"));
        if (relation)
            grant_relation(script, relation, row);
    }
    return true;
}

static PGresult *query_rights(const struct script *script, PGconn *connection, const char *sql,
                              struct error *error)
{
    AUTO_BUF struct buf query = {0};
    buf_add_text(&query, "SET LOCAL rowfence.role = ");
    quote_literal(&query, script->options->role);
    buf_printf(&query, ";\n%s", sql);
    return database_query(connection, query.data, error);
}

static bool write_script(struct script *script, PGconn *connection, struct error *error)
{
    AUTO_RESULT PGresult *relations =
        query_rights(script, connection, setup_relation_rights_sql, error);
    AUTO_RESULT PGresult *functions =
        relations ? database_query(connection, setup_function_rights_sql, error) : NULL;
    AUTO_RESULT PGresult *columns =
        functions ? query_rights(script, connection, setup_column_rights_sql, error) : NULL;
    if (!columns)
        return false;

    script->column_grants = columns;
    script->needs = needs_find(&script->arena, script->catalog, script->options->read_only);
    add_role(script);
    grant_schemas(script);
    grant_functions(script, functions);
    if (!grant_relations(script, relations, error))
        return false;
    if (script->options->row_security_key)
        script_add_row_security(script, relations);
    buf_add_text(script->sql, "\nCOMMIT;\n");
    return true;
}

static bool check_role_name(const char *role, struct error *error)
{
    enum {
        LONGEST_NAME = 63
    };
    size_t length = strlen(role);
    if (length == 0 || length > LONGEST_NAME || utf8_valid_prefix(role, length) != length ||
        strncmp(role, "pg_", 3) == 0 || strcmp(role, "public") == 0 || strcmp(role, "none") == 0)
        return error_set(
            error, "a role's name has 1 to %d bytes of UTF-8, and is not public, none or pg_*",
            LONGEST_NAME);
    return true;
}

bool harden_script(const char *upstream, const struct policy *policy,
                   const struct harden_options *options, struct buf *sql, struct error *error)
{
    if (!check_role_name(options->role, error))
        return false;
    AUTO_DATABASE PGconn *connection = database_connect(upstream, error);
    AUTO_BUF struct buf snapshot = {0};
    if (!connection || !snapshot_read(connection, &snapshot, error))
        return false;
    struct ruleset *ruleset = ruleset_new(policy, snapshot.data, snapshot.length, error);
    if (!ruleset)
        return false;

    struct script script = {.options = options,
                            .catalog = ruleset->catalog,
                            .sql = sql,
                            .search_path = ruleset->search_path};
    script.role = spell_name(&script.arena, options->role);
    bool ok = expressions_resolve(ruleset, upstream, NULL, error) && rules_fit(ruleset, error) &&
              write_script(&script, connection, error);
    needs_free(&script.needs);
    ruleset_free(ruleset);
    map_free(&script.schemas, NULL);
    arena_free(&script.arena);
    return ok;
}
