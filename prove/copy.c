#include "prove/copy.h"

#include <inttypes.h>

#include "common/buf.h"
#include "prove/tailoring.h"

/* The settings that change what a statement means, or how its result is printed. */
static const char *const mirrored_settings[] = {
    "search_path",  "TimeZone",    "DateStyle",  "IntervalStyle", "extra_float_digits",
    "bytea_output", "lc_monetary", "lc_numeric", "lc_time",       "default_text_search_config",
};

/* The ICU locale's column has changed its name between versions. */
static const char database_options_sql[] =
    "SELECT format('ENCODING %L LC_COLLATE %L LC_CTYPE %L', pg_encoding_to_char(encoding),"
    " datcollate, datctype) || CASE row ->> 'datlocprovider'"
    " WHEN 'i' THEN format(' LOCALE_PROVIDER icu ICU_LOCALE %L',"
    " coalesce(row ->> 'datlocale', row ->> 'daticulocale'))"
    " WHEN 'b' THEN format(' LOCALE_PROVIDER builtin BUILTIN_LOCALE %L', row ->> 'datlocale')"
    " ELSE '' END, format('ENCODING %L', pg_encoding_to_char(encoding)), datcollate"
    " FROM pg_database d, to_jsonb(d) AS j (row) WHERE datname = current_database()";

/* Where the role may not read a sequence, the highest value of its column stands in for it. */
static const char sequence_readers_sql[] =
    "SELECT format('%I.%I', n.nspname, s.relname),"
    " CASE WHEN has_sequence_privilege(s.oid, 'SELECT, USAGE')"
    " THEN format('pg_sequence_last_value(%s)', s.oid)"
    " ELSE (SELECT format('(SELECT max(%I)::bigint FROM %s)', attname, attrelid::regclass)"
    " FROM pg_depend JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid"
    " WHERE classid = 'pg_class'::regclass AND objid = s.oid AND refclassid = classid"
    " AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(attrelid, 'SELECT')"
    " AND atttypid IN (20, 21, 23) LIMIT 1) END"
    " FROM pg_sequence JOIN pg_class s ON s.oid = seqrelid"
    " JOIN pg_namespace n ON n.oid = s.relnamespace WHERE s.relpersistence <> 't'";

static bool create_first_database(struct copy *copy, struct error *error)
{
    AUTO_RESULT PGresult *choices = sql_query(copy->source, error, "%s", database_options_sql);
    if (!choices)
        return false;
    copy->database_options = sql_value(copy->arena, choices, 0, 0);
    if (scratch_create(copy->scratch, SCRATCH_COPY, copy->database_options, error))
        return true;
    copy->database_options = sql_value(copy->arena, choices, 0, 1);
    if (!scratch_create(copy->scratch, SCRATCH_COPY, copy->database_options, error))
        return false;
    report_note(copy->report,
                "The private copy could not take the locale %s, so text may sort differently.",
                PQgetvalue(choices, 0, 2));
    return true;
}

static void read_settings(struct copy *copy, PGconn *subject)
{
    AUTO_BUF struct buf sql = {0};
    for (size_t i = 0; i < COUNT_OF(mirrored_settings); i++) {
        struct error ignored;
        const char *name = mirrored_settings[i];
        AUTO_RESULT PGresult *value = sql_query(subject, &ignored, "SHOW %s", name);
        if (!value)
            value = sql_query(copy->source, &ignored, "SHOW %s", name);
        if (value)
            buf_printf(&sql, "('%s', %s),", name, sql_quoted(copy->arena, PQgetvalue(value, 0, 0)));
    }
    /* Each in a block of its own, because the scratch server may lack a locale. */
    const char *body = arena_printf(
        copy->arena,
        "DECLARE name text; value text; BEGIN FOR name, value IN VALUES %s"
        " ('statement_timeout', '%" PRId64 "') LOOP BEGIN PERFORM set_config(name, value, true);"
        " EXECUTE format('ALTER DATABASE %%I SET %%I FROM CURRENT', current_database(),"
        " lower(name));"
        " EXCEPTION WHEN invalid_parameter_value THEN NULL; END; END LOOP; END",
        buf_text(&sql), copy->options->timeout_ms);
    copy->settings_sql = arena_printf(copy->arena, "DO %s", sql_quoted(copy->arena, body));
}

static bool find_sequences(struct copy *copy, struct error *error)
{
    AUTO_RESULT PGresult *readers = sql_query(copy->source, error, "%s", sequence_readers_sql);
    AUTO_BUF struct buf values = {0};
    for (int row = 0; row < PQntuples(readers); row++)
        if (!PQgetisnull(readers, row, 1))
            buf_printf(&values, ", (%s, %s)", sql_quoted(copy->arena, PQgetvalue(readers, row, 0)),
                       PQgetvalue(readers, row, 1));
    copy->sequences_sql = arena_printf(
        copy->arena,
        "SELECT string_agg(format('SELECT pg_catalog.setval(pg_catalog.to_regclass(%%L), %%s);',"
        " name, last), '') FROM (VALUES (NULL, NULL::bigint)%s) s (name, last)"
        " WHERE last IS NOT NULL",
        buf_text(&values));
    return readers != NULL;
}

bool copy_sync_sequences(const struct copy *copy, PGconn *target, struct error *error)
{
    AUTO_RESULT PGresult *sql = sql_query(copy->source, error, "%s", copy->sequences_sql);
    return sql && sql_execute(target, error, "%s", PQgetvalue(sql, 0, 0));
}

static bool finish_transfer(PGconn *connection, struct error *error)
{
    AUTO_RESULT PGresult *result = PQgetResult(connection);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        return sql_fail(connection, result, error);
    PQclear(PQgetResult(connection));
    return true;
}

/* A private copy gets the masks' values, and the sample the stored ones. */
static bool transfer_rows(const struct copy *copy, const struct table *table, const char *condition,
                          PGconn *to, enum scratch_database database, struct error *error)
{
    struct columns targets = {0};
    AUTO_BUF struct buf values = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        const char *mask = database == SCRATCH_SAMPLE ? NULL : column->mask;
        if (column->is_generated && !mask)
            continue;
        buf_printf(&values, "%s%s", targets.count ? ", " : "", mask ? mask : column->sql);
        LIST_ADD(copy->arena, targets, column);
    }
    PGconn *from = copy->source;
    if (!sql_execute(from, error, "COPY (SELECT %s FROM ONLY %s t WHERE %s %s) TO STDOUT",
                     buf_text(&values), table->sql, condition,
                     database == SCRATCH_MIRROR ? "ORDER BY row_number() OVER () DESC" : "") ||
        !sql_execute(to, error, "COPY %s %s FROM STDIN", table->sql,
                     targets.count
                         ? arena_printf(copy->arena, "(%s)", columns_sql(copy->arena, targets))
                         : ""))
        return false;

    char *row = NULL;
    for (int length; (length = PQgetCopyData(from, &row, false)) > 0; PQfreemem(row))
        PQputCopyData(to, row, length);
    PQputCopyEnd(to, NULL);
    return finish_transfer(from, error) && finish_transfer(to, error);
}

/* Shared rows come in a transaction of their own, whose id marks them whatever is concealed. */
static bool load_private_table(const struct copy *copy, const struct table *table, PGconn *to,
                               enum scratch_database database, struct error *error)
{
    const struct row_conditions *rows = &table->rows;
    if (!tailor_for_masks(to, table, error))
        return false;
    if (!table_has_shared_rows(table))
        return transfer_rows(copy, table, rows->visible, to, database, error) &&
               tailor_limit_writes(to, table, 0, error);
    if (!transfer_rows(copy, table, rows->writable, to, database, error))
        return false;
    AUTO_RESULT PGresult *id = sql_query(to, error, "BEGIN; SELECT txid_current() %% 4294967296");
    const char *shared =
        arena_printf(copy->arena, "%s AND (%s) IS NOT TRUE", rows->visible, rows->writable);
    return id && transfer_rows(copy, table, shared, to, database, error) &&
           tailor_limit_writes(to, table, sql_number(id, 0, 0), error) &&
           sql_execute(to, error, "COMMIT");
}

static bool load_tables(const struct copy *copy, PGconn *to, enum scratch_database database,
                        struct error *error)
{
    report_progress(copy->report, "Restoring the schema");
    /* The mirror is built while a statement is in question, which may hold a lock. */
    if (!sql_execute(to, error, "SET statement_timeout = 0;" PORTABLE_TEXT_SQL) ||
        !dump_restore_tables(&copy->dump, to, error) ||
        !sql_execute(copy->source, error, "BEGIN ISOLATION LEVEL REPEATABLE READ; %s",
                     database == SCRATCH_MIRROR ? "SET LOCAL lock_timeout = '10s'" : ""))
        return false;
    for (size_t i = 0; i < copy->schema->tables.count; i++) {
        const struct table *table = copy->schema->tables.items[i];
        if (!table_is_copied(table))
            continue;
        report_progress(copy->report, "Copying %s", table->sql);
        struct error cause;
        if (database == SCRATCH_SAMPLE
                ? !transfer_rows(copy, table, table->rows.sampled, to, database, &cause)
                : !load_private_table(copy, table, to, database, &cause)) {
            sql_try(copy->source, "ROLLBACK");
            return error_set(error, "cannot copy %s: %s", table->sql, cause.message);
        }
    }
    return sql_execute(copy->source, error, "COMMIT");
}

/* rowfence fills in a missing tenant column. Anything else can do so only by a default. */
static bool default_to_tenant(const struct copy *copy, PGconn *target, struct error *error)
{
    for (size_t i = 0; i < copy->schema->tables.count; i++) {
        const struct table *table = copy->schema->tables.items[i];
        if (table->ownership != OWNED_BY_COLUMN)
            continue;
        const struct table_column *column = table->owner.items[0];
        if (column->is_generated || column->is_identity ||
            (copy->options->against && !column->has_default))
            continue;
        if (!sql_execute(target, error, "ALTER TABLE ONLY %s ALTER %s SET DEFAULT %s", table->sql,
                         column->sql, sql_quoted(copy->arena, copy->options->tenant)))
            return false;
    }
    return true;
}

static bool fill(const struct copy *copy, enum scratch_database database, struct error *error)
{
    AUTO_CONNECTION PGconn *target = scratch_connect(copy->scratch, database, error);
    if (!target || !load_tables(copy, target, database, error))
        return false;
    report_progress(copy->report, "Building indexes");
    if (!dump_restore_rest(&copy->dump, target, true, error) ||
        !default_to_tenant(copy, target, error))
        return false;
    for (size_t i = 0; i < copy->schema->tables.count; i++)
        if (!tailor_drop_hidden(target, copy->schema->tables.items[i], error))
            return false;
    return sql_execute(target, error, "ANALYZE") &&
           sql_execute(target, error, "%s", copy->settings_sql);
}

bool copy_build(struct copy *copy, PGconn *subject, struct error *error)
{
    report_progress(copy->report, "Reading the schema");
    read_settings(copy, subject);
    copy->dump =
        (struct dump){copy->arena, copy->scratch, copy->schema, copy->source, copy->report};
    bool is_built = find_sequences(copy, error) && dump_schema(&copy->dump, error) &&
                    tailor_find_unmet(copy->arena, copy->source, copy->schema, error) &&
                    create_first_database(copy, error) && fill(copy, SCRATCH_COPY, error);
    copy->dump.report = NULL;
    return is_built;
}

bool copy_build_sample(const struct copy *copy, struct error *error)
{
    if (!scratch_create(copy->scratch, SCRATCH_SAMPLE, copy->database_options, error))
        return false;
    AUTO_CONNECTION PGconn *target = scratch_connect(copy->scratch, SCRATCH_SAMPLE, error);
    return target && load_tables(copy, target, SCRATCH_SAMPLE, error) &&
           copy_sync_sequences(copy, target, error);
}

static bool build_mirror(struct copy *copy, struct error *error)
{
    copy->has_mirror = true;
    return scratch_create(copy->scratch, SCRATCH_MIRROR, copy->database_options, error) &&
           fill(copy, SCRATCH_MIRROR, error);
}

PGconn *copy_mirror(struct copy *copy, struct error *error)
{
    if (!copy->has_mirror && build_mirror(copy, error))
        copy->mirror = scratch_connect(copy->scratch, SCRATCH_MIRROR, error);
    bool is_ready = copy->mirror && sql_execute(copy->mirror, error, "ROLLBACK") &&
                    sql_execute(copy->mirror, error, "DISCARD ALL");
    return is_ready ? copy->mirror : NULL;
}

void copy_close(struct copy *copy)
{
    sql_close(&copy->mirror);
}
