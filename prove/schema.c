#include "prove/schema.h"

#include <stdlib.h>
#include <string.h>

#include "common/buf.h"

/* An extension's own relations come with the extension. */
#define USER_RELATIONS                                                                        \
    "(SELECT c.*, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"        \
    " WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'" \
    " AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass"             \
    " AND objid = c.oid AND deptype = 'e')) c"

static const char tables_sql[] =
    "SELECT oid, nspname, relname, oid::regclass, relkind,"
    " has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE'),"
    " (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno LIMIT 1)"
    " FROM " USER_RELATIONS " ORDER BY 1";

static const char columns_query[] =
    "SELECT attrelid, attname, quote_ident(attname), format_type(atttypid, atttypmod), attnum,"
    " atttypid IN ('text'::regtype, 'varchar'::regtype), attgenerated <> '', attidentity <> '',"
    " atthasdef, attnotnull, EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid"
    " AND indisunique AND attnum = ANY (indkey)), base::regtype,"
    " (SELECT min(casttarget)::regtype FROM pg_cast WHERE castsource = base"
    " AND castcontext = 'i' AND oid >= 16384),"
    " (attrelid, attnum) IN (SELECT conrelid, unnest(conkey) FROM pg_constraint"
    " WHERE contype IN ('p', 'f') UNION SELECT confrelid, unnest(confkey) FROM pg_constraint),"
    " EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND (attnum = ANY (indkey)"
    " AND (indisunique OR indisexclusion)"
    " OR strpos(concat(indexprs, indpred), ':varattno ' || attnum || ' ') > 0))"
    " FROM pg_attribute JOIN " USER_RELATIONS " ON c.oid = attrelid,"
    " LATERAL (SELECT coalesce(nullif(typbasetype, 0), oid) FROM pg_type"
    " WHERE oid = atttypid) t (base)"
    " WHERE attnum > 0 AND NOT attisdropped ORDER BY attrelid, attnum";

/* A key into a partitioned table is repeated for each partition; the repeats are left out. */
static const char keys_sql[] =
    "SELECT conrelid, oid, conname, confrelid, array_to_string(conkey, ' '),"
    " array_to_string(confkey, ' '), format('CONSTRAINT %I %s', conname,"
    " pg_get_constraintdef(oid)), conparentid <> 0 FROM pg_constraint k WHERE contype IN ('p', 'f')"
    " AND NOT EXISTS (SELECT FROM pg_constraint"
    " WHERE oid = k.conparentid AND conrelid = k.conrelid) ORDER BY oid";

/* Before PostgreSQL 15 the column has these dependencies, and since then its expression. */
static const char sources_sql[] =
    "SELECT adrelid, adnum, string_agg(refobjsubid::text, ' ') FROM pg_attrdef d JOIN pg_depend"
    " ON (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0),"
    " ('pg_class'::regclass, adrelid, adnum)) AND refclassid = 'pg_class'::regclass"
    " AND refobjid = adrelid AND refobjsubid > 0 AND refobjsubid <> adnum GROUP BY 1, 2";

static int compare_with_id(const void *id, const void *table)
{
    Oid wanted = *(const Oid *)id;
    Oid found = (*(struct table *const *)table)->id;
    return (wanted > found) - (wanted < found);
}

struct table *schema_table(const struct schema *schema, Oid id)
{
    if (schema->tables.count == 0)
        return NULL;
    struct table **found =
        bsearch(&id, schema->tables.items, schema->tables.count, sizeof *found, compare_with_id);
    return found ? *found : NULL;
}

struct table *schema_table_by_name(const struct schema *schema, const char *in, const char *name)
{
    for (size_t i = 0; i < schema->tables.count; i++) {
        struct table *table = schema->tables.items[i];
        if (strcmp(table->name, name) == 0 && strcmp(table->schema, in) == 0)
            return table;
    }
    return NULL;
}

const struct table_column *table_column_by_number(const struct table *table, int number)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i]->number == number)
            return table->columns.items[i];
    return NULL;
}

bool table_is_tenants(const struct table *table)
{
    return table->ownership == OWNED_BY_COLUMN || table->ownership == OWNED_THROUGH ||
           table->ownership == OWNED_BY_REFERRERS;
}

bool table_has_shared_rows(const struct table *table)
{
    return table->shared_when || (table->through && table_has_shared_rows(table->through->parent));
}

bool column_is_concealed(const struct table_column *column)
{
    return column->is_hidden || column->mask;
}

bool table_is_copied(const struct table *table)
{
    return table->kind != 'p' && (table_is_tenants(table) || table->ownership == OWNED_BY_ALL);
}

bool table_needs_stand_in(const struct table *table)
{
    return table->kind == 'm' || table->kind == 'f' ||
           (table->kind == 'v' && table->ownership == OWNED_BY_ALL);
}

bool columns_contain(struct columns columns, const struct table_column *column)
{
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i] == column)
            return true;
    return false;
}

struct columns table_stored_columns(struct arena *arena, const struct table *table)
{
    struct columns stored = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        if (!table->columns.items[i]->is_generated)
            LIST_ADD(arena, stored, table->columns.items[i]);
    return stored;
}

const char *columns_sql(struct arena *arena, struct columns columns)
{
    AUTO_BUF struct buf sql = {0};
    for (size_t i = 0; i < columns.count; i++)
        buf_printf(&sql, "%s%s", i ? ", " : "", columns.items[i]->sql);
    return arena_strdup(arena, buf_text(&sql));
}

static void add_tables(struct arena *arena, struct schema *schema, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        struct table *table = ARENA_NEW(arena, struct table);
        table->id = (Oid)sql_number(rows, row, 0);
        table->schema = sql_value(arena, rows, row, 1);
        table->name = sql_value(arena, rows, row, 2);
        table->sql = sql_value(arena, rows, row, 3);
        table->kind = PQgetvalue(rows, row, 4)[0];
        table->is_readable = sql_flag(rows, row, 5);
        LIST_ADD(arena, schema->tables, table);
    }
    for (size_t i = 0; i < schema->tables.count; i++)
        schema->tables.items[i]->inherits = schema_table(schema, (Oid)sql_number(rows, (int)i, 6));
}

static void add_columns(struct arena *arena, struct schema *schema, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        struct table *table = schema_table(schema, (Oid)sql_number(rows, row, 0));
        if (!table)
            continue;
        struct table_column *column = ARENA_NEW(arena, struct table_column);
        *column = (struct table_column){
            .name = sql_value(arena, rows, row, 1),
            .sql = sql_value(arena, rows, row, 2),
            .type = sql_value(arena, rows, row, 3),
            .number = (int)sql_number(rows, row, 4),
            .is_text = sql_flag(rows, row, 5),
            .is_generated = sql_flag(rows, row, 6),
            .is_identity = sql_flag(rows, row, 7),
            .has_default = sql_flag(rows, row, 8),
            .not_null = sql_flag(rows, row, 9),
            .is_unique = sql_flag(rows, row, 10),
            .base_type = sql_value(arena, rows, row, 11),
            .implicit_cast = sql_value(arena, rows, row, 12),
            .is_key = sql_flag(rows, row, 13),
            .is_indexed_strictly = sql_flag(rows, row, 14),
        };
        LIST_ADD(arena, table->columns, column);
    }
}

static struct columns numbered_columns(struct arena *arena, const struct table *table,
                                       char *numbers)
{
    struct columns columns = {0};
    while (*numbers)
        LIST_ADD(arena, columns, table_column_by_number(table, (int)strtol(numbers, &numbers, 10)));
    return columns;
}

static void add_keys(struct arena *arena, struct schema *schema, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        struct table *table = schema_table(schema, (Oid)sql_number(rows, row, 0));
        if (!table)
            continue;
        struct columns columns = numbered_columns(arena, table, PQgetvalue(rows, row, 4));
        Oid parent_id = (Oid)sql_number(rows, row, 3);
        struct table *parent = schema_table(schema, parent_id);
        if (parent_id == InvalidOid)
            table->primary_key = columns;
        if (!parent)
            continue;
        struct reference *reference = ARENA_NEW(arena, struct reference);
        *reference = (struct reference){
            .id = (Oid)sql_number(rows, row, 1),
            .name = sql_value(arena, rows, row, 2),
            .definition = sql_value(arena, rows, row, 6),
            .is_inherited = sql_flag(rows, row, 7),
            .child = table,
            .parent = parent,
            .columns = columns,
            .parent_columns = numbered_columns(arena, parent, PQgetvalue(rows, row, 5)),
        };
        LIST_ADD(arena, table->references, reference);
    }
}

static void add_sources(struct arena *arena, struct schema *schema, const PGresult *rows)
{
    for (int row = 0; row < PQntuples(rows); row++) {
        const struct table *table = schema_table(schema, (Oid)sql_number(rows, row, 0));
        if (table)
            ((struct table_column *)table_column_by_number(table, (int)sql_number(rows, row, 1)))
                ->sources = numbered_columns(arena, table, PQgetvalue(rows, row, 2));
    }
}

bool schema_load(struct arena *arena, PGconn *source, struct schema *schema, struct error *error)
{
    static const struct {
        const char *sql;
        void (*add)(struct arena *arena, struct schema *schema, const PGresult *rows);
    } steps[] = {{tables_sql, add_tables},
                 {columns_query, add_columns},
                 {keys_sql, add_keys},
                 {sources_sql, add_sources}};

    /* With this path, the server qualifies every name that it prints. */
    if (!sql_execute(source, error,
                     "BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL search_path = pg_catalog"))
        return false;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        AUTO_RESULT PGresult *rows = sql_query(source, error, "%s", steps[i].sql);
        if (!rows)
            return false;
        steps[i].add(arena, schema, rows);
    }
    return sql_execute(source, error, "COMMIT");
}
