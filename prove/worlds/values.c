#include "prove/worlds/values.h"

#include <string.h>

#include "common/buf.h"

#define ALPHABET "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ROTATED "nopqrstuvwxyzabcdefghijklmNOPQRSTUVWXYZABCDEFGHIJKLM5678901234"

enum {
    MOST_EXTREMES = 4
};

/* Rows take these in turn. Where a constraint refuses one, each of them is tried for all rows. */
static const struct extremes {
    const char *type;
    bool is_number;
    const char *values[MOST_EXTREMES];
} extremes[] = {
    {"smallint", true, {"-32768", "32767", "0"}},
    {"integer", true, {"-2147483648", "2147483647", "0"}},
    {"bigint", true, {"-9223372036854775808", "9223372036854775807", "0"}},
    {"numeric", true, {"1e400", "NaN", "0", "-1e400"}},
    {"real", true, {"3e38", "NaN", "0", "-Infinity"}},
    {"double precision", true, {"1e308", "NaN", "0", "-Infinity"}},
    {"text", false, {"(\\", ""}},
    {"character varying", false, {"(\\", ""}},
    {"date", false, {"5874897-12-31", "4714-11-24 BC", "infinity"}},
    {"timestamp without time zone", false, {"4714-11-24 BC", "294276-12-31", "infinity"}},
    {"timestamp with time zone", false, {"4714-11-24 00:00+00 BC", "294276-12-30", "infinity"}},
    {"interval", false, {"178000000 years", "-178000000 years"}},
    {"json", false, {"{\"a\": \"\\u0000\"}", "1e400", "[]"}},
    {"jsonb", false, {"1e400", "[]", "null"}},
    {"numrange", false, {"[1e400,)", "(,)", "empty"}},
    {"text[]", false, {"{{a,NULL},{b,c}}", "{}"}},
    {"integer[]", false, {"{{1,NULL},{2,3}}", "{}"}},
};

static const struct extremes *extremes_of(const struct table_column *column)
{
    for (size_t i = 0; i < COUNT_OF(extremes); i++)
        if (strcmp(extremes[i].type, column->base_type) == 0)
            return &extremes[i];
    return NULL;
}

bool values_are_numbers(const struct table_column *column)
{
    return extremes_of(column) && extremes_of(column)->is_number;
}

/* A schema without constraints has keys too, and their values decide how large a join is. */
static bool is_named_as_key(const char *name)
{
    size_t length = strlen(name);
    return strcmp(name, "id") == 0 || (length > 3 && strcmp(name + length - 3, "_id") == 0);
}

/* A key into a partitioned table, or of an inheritance parent, is recorded for that table alone. */
static bool is_key(const struct table *table, const char *name)
{
    for (size_t i = 0; table && i < table->columns.count; i++)
        if (strcmp(table->columns.items[i]->name, name) == 0)
            return table->columns.items[i]->is_key || is_key(table->inherits, name);
    return false;
}

bool values_may_change(const struct table *table, const struct table_column *column)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i]->decides &&
            columns_contain(table->columns.items[i]->sources, column))
            return false;
    return extremes_of(column) && !column->is_generated && !column->decides &&
           !is_key(table, column->name) && !is_named_as_key(column->name) &&
           !columns_contain(table->owner, column);
}

/* A table whose rows wait in pg_temp.rowfence_rows, each with its place and whose it is. */
struct staging {
    struct arena *arena;
    PGconn *world;
    const struct table *table;
    const char *reload_sql; /* fills the table from there */
    bool in_view; /* the rows to change are those that the tenant sees, and not the others */
};

/* All that the table's masks give for the row `w`, if `changed` held `value`. */
static const char *masks_sql(const struct staging *staging, const struct table_column *changed,
                             const char *value)
{
    AUTO_BUF struct buf masks = {0};
    AUTO_BUF struct buf row = {0};
    for (size_t i = 0; i < staging->table->columns.count; i++) {
        const struct table_column *column = staging->table->columns.items[i];
        if (column->mask)
            buf_printf(&masks, ", %s", column->mask);
        if (column == changed)
            buf_printf(&row, ", CAST(%s AS %s) AS %s", value, column->type, column->sql);
        else if (!column->is_generated)
            buf_printf(&row, ", w.%s", column->sql);
    }
    return arena_printf(staging->arena, "(SELECT ROW(0%s)::text FROM (SELECT 0%s) t)",
                        buf_text(&masks), buf_text(&row));
}

/* The statements make one transaction, so a value that the table refuses undoes them all. */
static bool try_values(const struct staging *staging, const struct table_column *column,
                       const char *value, const char *condition)
{
    const char *rows = "NOT rowfence_own";
    if (staging->in_view)
        rows = arena_printf(staging->arena, "rowfence_own AND %s = %s",
                            masks_sql(staging, NULL, NULL), masks_sql(staging, column, value));
    return sql_try(staging->world,
                   "UPDATE pg_temp.rowfence_rows w SET %s = %s"
                   " WHERE %s AND %s IS NOT NULL AND %s; %s",
                   column->sql, value, rows, column->sql, condition, staging->reload_sql);
}

static void move_rare_values(const struct staging *staging, const struct table_column *column)
{
    struct arena *arena = staging->arena;
    const char *name = column->sql;
    const char *moved = NULL;
    if (column->is_text)
        moved = arena_printf(
            arena, "translate(left(w.%s, 1), '" ALPHABET "', '" ROTATED "') || substr(w.%s, 2)",
            name, name);
    else if (values_are_numbers(column))
        moved = arena_printf(arena,
                             "w.%s + (SELECT 2 * 10::numeric ^ length(max(trunc(abs(%s::numeric)))"
                             "::text) FROM pg_temp.rowfence_rows)::bigint",
                             name, name);
    if (moved)
        try_values(staging, column, moved,
                   arena_printf(arena,
                                "%s IN (SELECT %s FROM pg_temp.rowfence_rows GROUP BY 1"
                                " HAVING count(*) = 1) AND NOT EXISTS"
                                " (SELECT FROM pg_temp.rowfence_rows taken WHERE taken.%s = %s)",
                                name, name, name, moved));
}

static void make_extreme(const struct staging *staging, const struct table_column *column)
{
    struct arena *arena = staging->arena;
    const char *const *values = extremes_of(column)->values;
    AUTO_BUF struct buf turns = {0};
    size_t count = 0;
    for (; count < MOST_EXTREMES && values[count]; count++)
        buf_printf(&turns, " WHEN %zu THEN %s", count, sql_quoted(arena, values[count]));
    const char *value = arena_printf(arena, "CAST(CASE rowfence_turn %% %zu%s END AS %s)", count,
                                     buf_text(&turns), column->base_type);
    for (size_t i = 0; !try_values(staging, column, value, "true") && i < count; i++)
        value = sql_quoted(arena, values[i]);
}

static void change_column(const struct staging *staging, const struct table_column *column,
                          enum change change)
{
    if (change == CHANGE_RARE_VALUES)
        move_rare_values(staging, column);
    else if (change == CHANGE_TO_EXTREMES && !column->is_indexed_strictly)
        make_extreme(staging, column);
}

static bool change_table(struct arena *arena, PGconn *world, const struct table *table,
                         enum change change, struct error *error)
{
    const char *stored = columns_sql(arena, table_stored_columns(arena, table));
    struct staging staging = {
        arena, world, table,
        .reload_sql = arena_printf(arena,
                                   "TRUNCATE ONLY %s; INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE"
                                   " SELECT %s FROM pg_temp.rowfence_rows ORDER BY rowfence_place",
                                   table->sql, table->sql, stored, stored)};
    if (!sql_execute(world, error,
                     "CREATE TEMP TABLE rowfence_rows AS SELECT *, row_number() OVER"
                     " (PARTITION BY rowfence_own ORDER BY rowfence_place) - 1 AS rowfence_turn"
                     " FROM (SELECT %s, t.ctid AS rowfence_place, (%s) IS TRUE AS rowfence_own"
                     " FROM ONLY %s t) s; ANALYZE pg_temp.rowfence_rows",
                     stored, table->rows.visible, table->sql))
        return false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (!values_may_change(table, column))
            continue;
        staging.in_view = false;
        change_column(&staging, column, change);
        staging.in_view = true;
        if (column_is_concealed(column))
            change_column(&staging, column, change);
    }
    /* Unchanged rows are written anew too, or their xmin would seem to follow the change. */
    return sql_execute(world, error, "%s; DROP TABLE pg_temp.rowfence_rows",
                       change == CHANGE_NOTHING ? staging.reload_sql : "");
}

bool values_change(struct arena *arena, PGconn *world, const struct schema *schema,
                   enum change change, struct error *error)
{
    for (size_t i = 0; i < schema->tables.count; i++) {
        const struct table *table = schema->tables.items[i];
        if ((table_is_tenants(table) || table->conceals || table->visible_when) &&
            table_is_copied(table) && !change_table(arena, world, table, change, error))
            return false;
    }
    return true;
}
