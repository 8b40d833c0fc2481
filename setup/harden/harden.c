#include "setup/harden/harden.h"

#include <string.h>

#include "common/quote.h"
#include "common/terminal.h"
#include "common/utf8.h"
#include "loader/rules.h"
#include "loader/snapshot.h"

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

bool script_reads_for_keys(const struct script *script, const struct relation *table)
{
    return map_get(&script->key_parents, &table->id, sizeof table->id) != NULL;
}

typedef LIST_OF(const struct column *) column_list;

static void need_columns(struct script *script, const struct relation *table,
                         const struct column *const *columns, size_t count)
{
    column_list *list = map_get(&script->key_parents, &table->id, sizeof table->id);
    if (!list) {
        list = ARENA_NEW(&script->arena, column_list);
        map_put(&script->key_parents, &table->id, sizeof table->id, list);
    }
    for (size_t c = 0; c < count; c++) {
        bool listed = false;
        for (size_t i = 0; i < list->count; i++)
            listed |= list->items[i] == columns[c];
        if (!listed)
            LIST_ADD(&script->arena, *list, columns[c]);
    }
}

/* The proxy finds the owner of the row that a key points to, even in a table out of reach. */
static void follow_key(struct script *script, const struct foreign_key *key)
{
    const struct relation *parent = key->parent;
    if (parent->access != ACCESS_NONE || !parent->ownership)
        return;
    need_columns(script, parent, key->parent_columns, key->column_count);
    need_columns(script, parent, parent->ownership->columns, parent->ownership->column_count);
    if (parent->ownership->parent_key)
        follow_key(script, parent->ownership->parent_key);
}

static void find_key_parents(struct script *script)
{
    for (size_t i = 0; i < script->catalog->relations.count; i++) {
        const struct relation *table = script->catalog->relations.items[i];
        if (relation_is_owned(table) && table->ownership->parent_key)
            follow_key(script, table->ownership->parent_key);
        for (size_t k = 0;
             relation_is_owned(table) && !script->options->read_only && k < table->key_count; k++)
            follow_key(script, &table->keys[k]);
    }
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
    return relation_is_owned(relation) && relation->kind != 'm' && !script->options->read_only;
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
            !(function->allowed || (user && is_written(script, user))))
            continue;
        granted = function->id;
        grant_schema(script, function->schema);
        if (!row_flag(row, "is_public"))
            buf_printf(script->sql, "GRANT EXECUTE ON FUNCTION %s TO %s;\n",
                       row_text(row, "signature"), script->role);
    }
}

/* The role's present grant of a privilege on single columns. Its index is negative if none. */
static struct row find_column_grant(const struct script *script, const struct relation *relation,
                                    const char *privilege)
{
    struct row row = {script->column_grants, PQntuples(script->column_grants) - 1};
    while (row.index >= 0 && (row_oid(row, "relation") != relation->id ||
                              strcmp(row_text(row, "privilege"), privilege) != 0))
        row.index--;
    return row;
}

/* Whether the operator has granted single columns in place of the whole table. */
static bool is_narrowed(const struct script *script, const struct relation *relation,
                        const char *privilege)
{
    /* UPDATE on a key alone is what an earlier script granted, while the table was hidden. */
    struct row lock = find_column_grant(script, relation, "UPDATE");
    struct row row = find_column_grant(script, relation, privilege);
    return row.index >= 0 && !row_flag(row, "has_whole_table") &&
           !(lock.index >= 0 && row_flag(lock, "are_keys"));
}

static const char *whole_table_privileges(struct script *script, const struct relation *relation)
{
    static const char *const privileges[] = {"SELECT", "INSERT", "UPDATE", "DELETE"};
    size_t count = is_written(script, relation) ? COUNT_OF(privileges) : 1;
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < count; i++)
        if (!is_narrowed(script, relation, privileges[i]))
            buf_printf(&list, "%s%s", list.length ? ", " : "", privileges[i]);
    return list.length ? arena_strdup(&script->arena, list.data) : NULL;
}

/* NULL for none. */
static const char *privileges_on(struct script *script, const struct relation *relation)
{
    if (relation_is_owned(relation) || relation->access == ACCESS_SHARED)
        return whole_table_privileges(script, relation);
    /* The proxy reads a view's tables. SELECT on the view would read them as its owner. */
    if (relation->access == ACCESS_VIEW)
        return "REFERENCES";
    const column_list *columns = map_get(&script->key_parents, &relation->id, sizeof relation->id);
    if (!columns)
        return NULL;
    /* Locking a parent's row, as the check of a key does, takes UPDATE on some column. */
    const char *list = spell_columns(&script->arena, columns->items, columns->count);
    if (script->options->read_only)
        return arena_printf(&script->arena, "SELECT (%s)", list);
    return arena_printf(&script->arena, "SELECT (%s), UPDATE (%s)", list,
                        spell_columns(&script->arena, columns->items, 1));
}

static void grant(struct script *script, const char *privileges, const struct relation *relation)
{
    grant_schema(script, relation->schema);
    buf_printf(script->sql, "GRANT %s ON %s TO %s;\n", privileges,
               spell_relation(&script->arena, relation), script->role);
}

/* REVOKE on a table takes its columns' grants with it. */
static void restore_column_grants(struct script *script, const struct relation *relation)
{
    static const char *const privileges[] = {"SELECT", "REFERENCES", "INSERT", "UPDATE"};
    size_t count = script->options->read_only ? 2 : COUNT_OF(privileges);
    for (size_t i = 0; i < count; i++) {
        struct row row = find_column_grant(script, relation, privileges[i]);
        if (row.index >= 0)
            grant(script,
                  arena_printf(&script->arena, "%s (%s)", privileges[i], row_text(row, "columns")),
                  relation);
    }
}

static void grant_relation(struct script *script, const struct relation *relation, struct row row)
{
    const char *name = spell_relation(&script->arena, relation);
    const char *privileges = privileges_on(script, relation);
    restore_column_grants(script, relation);
    if (privileges)
        grant(script, privileges, relation);
    else if (relation->access == ACCESS_NONE && row_flag(row, "is_public"))
        script_comment(script, "Every role can use %s. To end that: REVOKE ALL ON %s FROM PUBLIC;",
                       name, name);
    if (!is_written(script, relation))
        return;
    for (size_t i = 0; i < relation->sequences.count && !relation_is_partition(relation); i++)
        grant(script, "USAGE", relation->sequences.items[i]);
    if (row_text(row, "triggers")[0])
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
    find_key_parents(script);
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

    struct script script = {.options = options, .catalog = ruleset->catalog, .sql = sql};
    script.role = spell_name(&script.arena, options->role);
    bool ok = rules_fit(ruleset, error) && write_script(&script, connection, error);
    map_free(&script.key_parents, NULL);
    ruleset_free(ruleset);
    map_free(&script.schemas, NULL);
    arena_free(&script.arena);
    return ok;
}
