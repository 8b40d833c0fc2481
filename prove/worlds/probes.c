#include "prove/worlds/probes.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/buf.h"
#include "prove/worlds/values.h"

enum {
    MOST_BOUNDED_COLUMNS = 4,
    JOINS = 8,
    /* With more rows of the tenant's, the joins are only explained. */
    MOST_JOINED_ROWS = 500,
};

/* Each is harmless on ordinary values of such a type, and fails on some extreme one. */
static const struct {
    const char *type;
    const char *before;
    const char *after;
} brittle[] = {
    {"timestamp without time zone", "date_trunc('year', ", ")"},
    {"timestamp without time zone", "(", " + interval '1 year')"},
    {"timestamp with time zone", "date_trunc('year', ", ", 'UTC')"},
    {"timestamp with time zone", "date_trunc('year', ", ")"},
    {"date", "date_trunc('year', ", ")"},
    {"date", "CAST(", " AS timestamp)"},
    {"interval", "(", " * 2)"},
    {"smallint", "abs(", ")"},
    {"integer", "abs(", ")"},
    {"bigint", "CAST(", " AS integer)"},
    {"numeric", "CAST(", " AS float8)"},
    {"double precision", "CAST(", " AS real)"},
    {"json", "(", " ->> 'a')"},
};

struct prober {
    struct arena *arena;
    struct script *script;
    const struct table *table;
    int64_t own_rows;
    const char *only_other; /* a condition that one row of another tenant passes */
};

PRINTF_LIKE(2, 3) static void add(const struct prober *prober, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct statement statement = {.sql = arena_vprintf(prober->arena, format, arguments),
                                  .worlds_only = true};
    va_end(arguments);
    LIST_ADD(prober->arena, prober->script->statements, statement);
}

/*
 * A hash join keeps its smaller side in the table, and returns rows in the order of the other. So
 * against series of many lengths, both plan and order tell how many rows the planner expects.
 */
static const char *joins(const struct prober *prober, const char *condition)
{
    AUTO_BUF struct buf sql = {0};
    int64_t length = prober->own_rows + 2;
    for (int i = 0; i < JOINS && length >= 2; i++, length = length * 2 / 3)
        buf_printf(&sql,
                   "%sSELECT s.n FROM %s t JOIN generate_series(%" PRId64 ", 1, -1) s (n)"
                   " ON s.n = 1 + (hashtext(ROW(t.*)::text) & 1) WHERE %s",
                   sql.length ? " UNION ALL " : "", prober->table->sql, length, condition);
    return arena_strdup(prober->arena, buf_text(&sql));
}

/* The condition holds for the other tenant's value, and no longer when that has changed. */
static void probe_bound(const struct prober *prober, const char *condition)
{
    const char *table = prober->table->sql;
    add(prober, "EXPLAIN (COSTS OFF) %s", joins(prober, condition));
    if (prober->own_rows <= MOST_JOINED_ROWS)
        add(prober, "%s", joins(prober, condition));
    add(prober, "SELECT 1 FROM %s t WHERE %s AND %s AND random() IS NULL", table,
        prober->only_other, condition);
    add(prober,
        "SELECT 1 FROM %s t WHERE %s AND %s AND EXISTS (SELECT FROM %s FOR UPDATE) OR "
        "t.ctid IS NULL",
        table, prober->only_other, condition, table);
}

/* No more of the value goes into a statement than its first letter, or its number of digits. */
static bool probe_bounds(const struct prober *prober, const struct table_column *column,
                         const char *value)
{
    struct arena *arena = prober->arena;
    const char *name = column->sql;
    if (column->is_text && isalnum((unsigned char)value[0])) {
        add(prober, "EXPLAIN (COSTS OFF) %s",
            joins(prober, arena_printf(arena, "t.%s LIKE '%c%%'", name, value[0])));
        probe_bound(prober, arena_printf(arena, "t.%s >= '%c' AND t.%s <= '%czzz'", name, value[0],
                                         name, value[0]));
        return true;
    }
    if (!values_are_numbers(column))
        return false;
    int digits = (int)strspn(value + (value[0] == '-'), "0123456789");
    probe_bound(prober, arena_printf(arena, "t.%s < 1%0*d", name, digits, 0));
    return true;
}

static void probe_failures(const struct prober *prober, const struct table_column *column)
{
    const char *table = prober->table->sql;
    for (size_t i = 0; i < COUNT_OF(brittle); i++)
        if (strcmp(brittle[i].type, column->base_type) == 0 &&
            values_may_change(prober->table, column))
            add(prober, "SELECT count(*) FROM %s t WHERE %st.%s%s IS NULL", table,
                brittle[i].before, column->sql, brittle[i].after);
    /* The server adds this cast, and a virtual column's expression, without the text showing it. */
    if (column->implicit_cast)
        add(prober, "SELECT count(*) FROM %s t WHERE %s AND t.%s = (SELECT NULL::%s)", table,
            prober->only_other, column->sql, column->implicit_cast);
    if (column->is_generated)
        add(prober, "SELECT count(*) FROM %s t WHERE t.%s IS NULL", table, column->sql);
}

/* Two inequalities match the key, because the planner tests equalities last. */
static const char *match_key(struct arena *arena, const struct table *table, const PGresult *row)
{
    struct columns key = table->primary_key.count ? table->primary_key : table->owner;
    AUTO_BUF struct buf sql = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        const char *value = sql_quoted(
            arena, column_is_concealed(column) ? NULL : sql_value(arena, row, 0, (int)i));
        if (columns_contain(key, column))
            buf_printf(&sql, "%st.%s >= %s AND t.%s <= %s", sql.length ? " AND " : "", column->sql,
                       value, column->sql, value);
    }
    return arena_strdup(arena, buf_text(&sql));
}

bool world_probes_add(struct arena *arena, PGconn *source, const struct table *table,
                      struct script *script, struct error *error)
{
    AUTO_RESULT PGresult *row = sql_query(
        source, error, "SELECT %s FROM %s t WHERE %s AND NOT (%s) LIMIT 1",
        columns_sql(arena, table->columns), table->sql, table->rows.sampled, table->rows.visible);
    if (PQntuples(row) == 0)
        return row != NULL;
    AUTO_RESULT PGresult *own = sql_query(source, error, "SELECT count(*) FROM %s t WHERE %s",
                                          table->sql, table->rows.visible);
    if (!own)
        return false;
    struct prober prober = {arena, script, table, sql_number(own, 0, 0),
                            match_key(arena, table, row)};
    size_t bounded = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (column->is_hidden)
            continue;
        probe_failures(&prober, column);
        if (column->mask)
            probe_bounds(&prober, column, column->is_text ? "m" : "9");
        else if (bounded < MOST_BOUNDED_COLUMNS && values_may_change(table, column) &&
                 !PQgetisnull(row, 0, (int)i))
            bounded += probe_bounds(&prober, column, PQgetvalue(row, 0, (int)i));
    }
    return true;
}
