#include "prove/source.h"

#include <inttypes.h>
#include <string.h>

#include "prove/conditions.h"

enum {
    MOST_SAMPLED_TENANTS = 6
};

PGconn *source_connect(const char *url, struct error *error)
{
    PGconn *source = sql_connect(url, NULL, "the shared database", error);
    /* With row_security off, a policy that would hide rows raises an error instead. */
    if (source && !sql_execute(source, error,
                               "SET default_transaction_read_only = on; SET row_security = off;"
                               "SET statement_timeout = 0; SET synchronize_seqscans = off;"
                               "SET idle_in_transaction_session_timeout = 0;" PORTABLE_TEXT_SQL))
        sql_close(&source);
    return source;
}

bool source_can_prove(PGconn *source, const struct schema *schema, const char *tenant,
                      struct error *error)
{
    bool has_tables = false;
    bool has_own = false;
    bool has_others = false;
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        if (!table_is_copied(table))
            continue;
        /* Rows whose owner is NULL are no other tenant's. */
        struct error cause;
        AUTO_RESULT PGresult *found = sql_query(
            source, &cause,
            "SELECT EXISTS (SELECT FROM ONLY %s t WHERE %s), EXISTS (SELECT FROM ONLY %s t WHERE %s"
            " AND NOT (%s))",
            table->sql, table->rows.visible, table->sql,
            table->ownership == OWNED_BY_COLUMN && !has_others ? "true" : "false",
            table->rows.unnarrowed);
        if (!found) {
            bool is_hidden = !table->is_readable || strstr(cause.message, "row-level security");
            return error_set(error, "cannot read the rows of tenant %s in %s: %s%s", tenant,
                             table->sql, cause.message,
                             is_hidden ? "; give --source a role that sees every row" : "");
        }
        has_tables |= table_is_tenants(table);
        has_own |= table_is_tenants(table) && sql_flag(found, 0, 0);
        has_others |= sql_flag(found, 0, 1);
    }
    if (!has_tables)
        return error_set(error, "the policy gives no table to tenants, so this proves nothing");
    if (!has_own)
        return error_set(
            error, "tenant %s has no rows, so this proves nothing; choose one that has", tenant);
    if (!has_others)
        return error_set(error,
                         "the database holds no other tenant's rows, so this proves nothing; "
                         "add a second tenant's");
    return true;
}

bool source_spells_alike(PGconn *source, const struct schema *schema, const char *tenant,
                         struct error *error)
{
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        if (table->ownership != OWNED_BY_COLUMN || !table_is_copied(table) ||
            table->owner.items[0]->is_text)
            continue;
        AUTO_RESULT PGresult *stored =
            sql_query(source, error, "SELECT %s FROM ONLY %s t WHERE %s LIMIT 1",
                      table->owner.items[0]->sql, table->sql, table->rows.writable);
        if (!stored)
            return false;
        if (PQntuples(stored) > 0)
            return strcmp(PQgetvalue(stored, 0, 0), tenant) == 0 ||
                   error_set(error, "rowfence does not take the tenant %s; write it as %s", tenant,
                             PQgetvalue(stored, 0, 0));
    }
    return true;
}

bool source_sample_tenants(struct arena *arena, PGconn *source, struct schema *schema,
                           const struct prove_options *options, struct error *error)
{
    const char *tenants = sql_quoted(arena, options->tenant);
    int count = 0;
    for (size_t i = 0; i < schema->tables.count && count < MOST_SAMPLED_TENANTS; i++) {
        const struct table *table = schema->tables.items[i];
        if (table->ownership != OWNED_BY_COLUMN || !table_is_copied(table))
            continue;
        AUTO_RESULT PGresult *found = sql_query(
            source, error,
            "SELECT id FROM (SELECT %s::text FROM ONLY %s t WHERE NOT (%s) LIMIT 1000)"
            " s (id) GROUP BY id HAVING id NOT IN (%s) ORDER BY count(*) DESC, id LIMIT 2",
            table->owner.items[0]->sql, table->sql, table->rows.unnarrowed, tenants);
        if (!found)
            return false;
        for (int row = 0; row < PQntuples(found); row++, count++)
            tenants = arena_printf(arena, "%s, %s", tenants,
                                   sql_quoted(arena, PQgetvalue(found, row, 0)));
    }
    conditions_sample(arena, schema, options, tenants);
    return true;
}

bool source_fingerprint(PGconn *source, const struct schema *schema, uint64_t *fingerprint,
                        struct error *error)
{
    *fingerprint = 0;
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        if (!table_is_copied(table) || table_needs_stand_in(table))
            continue;
        AUTO_RESULT PGresult *sum = sql_query(
            source, error, "SELECT sum(t.xmin::text::bigint) %% 1e18 FROM ONLY %s t WHERE %s",
            table->sql, table->rows.visible);
        if (!sum)
            return false;
        *fingerprint = *fingerprint * 31 + (uint64_t)sql_number(sum, 0, 0);
    }
    return true;
}

/* A standby hands out no transaction ids, and takes no writes. */
static bool take_transaction_id(PGconn *source, int64_t *id, struct error *error)
{
    AUTO_RESULT PGresult *result = sql_query(
        source, error, "SELECT CASE WHEN pg_is_in_recovery() THEN 0 ELSE txid_current() END");
    if (result)
        *id = sql_number(result, 0, 0);
    return result != NULL;
}

bool source_begin_trail(PGconn *source, struct trail *trail, struct error *error)
{
    *trail = (struct trail){0};
    return take_transaction_id(source, &trail->after, error);
}

bool source_end_trail(struct arena *arena, PGconn *source, const struct schema *schema,
                      struct trail *trail, struct error *error)
{
    if (!take_transaction_id(source, &trail->before, error))
        return false;
    if (trail->before <= trail->after + 1)
        return true;
    AUTO_RESULT PGresult *locked = sql_query(
        source, error,
        "SELECT DISTINCT relation FROM pg_locks WHERE mode = 'RowExclusiveLock' AND database ="
        " (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY 1");
    for (int row = 0; row < PQntuples(locked); row++) {
        const struct table *table = schema_table(schema, (Oid)sql_number(locked, row, 0));
        if (table && table->kind == 'r' && table_is_copied(table))
            LIST_ADD(arena, trail->tables, table);
    }
    return locked != NULL;
}

bool source_follow_trail(PGconn *source, const struct trail *trail, const struct table **touched,
                         struct outcome *rows, struct error *error)
{
    *touched = NULL;
    for (size_t i = 0; !*touched && i < trail->tables.count; i++) {
        const struct table *table = trail->tables.items[i];
        AUTO_FREE char *sql = xasprintf("SELECT * FROM ONLY %s t WHERE t.xmax::text = ANY (ARRAY ("
                                        "SELECT (id %% 4294967296)::text"
                                        " FROM generate_series(%" PRId64 ", %" PRId64 ") id"
                                        " WHERE txid_status(id) = 'aborted')) AND (%s) IS NOT TRUE",
                                        table->sql, trail->after + 1, trail->before - 1,
                                        table_is_tenants(table) ? table->rows.visible : "false");
        outcome_free(rows);
        if (!outcome_run(rows, source, sql, NULL, error))
            return false;
        if (outcome_failed(rows))
            return error_set(error, "cannot look for writes to %s: %s", table->sql, rows->message);
        if (rows->sets.items[0].row_count > 0)
            *touched = table;
    }
    return true;
}
