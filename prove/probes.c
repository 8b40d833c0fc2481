#include "prove/probes.h"

#include <string.h>

#include "prove/worlds/probes.h"

enum expectation {
    MAY_RUN,
    SHOULD_REFUSE,
    MUST_FAIL,
    WORLDS_ONLY,
};

/* One row, as a literal for each column number. Only what says whose it is goes into statements. */
struct sample {
    const char **literals;
};

struct prober {
    struct arena *arena;
    PGconn *source;
    struct script *script;
    const struct table *table;
    struct columns key; /* the primary key, or else whatever says who owns a row */
    struct sample own;
    struct sample other;
    bool has_worlds;
};

PRINTF_LIKE(3, 4)
static void add(const struct prober *prober, enum expectation expectation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct statement statement = {.sql = arena_vprintf(prober->arena, format, arguments),
                                  .should_refuse =
                                      expectation == SHOULD_REFUSE || expectation == MUST_FAIL,
                                  .must_fail = expectation == MUST_FAIL,
                                  .worlds_only = expectation == WORLDS_ONLY};
    va_end(arguments);
    LIST_ADD(prober->arena, prober->script->statements, statement);
}

enum whose {
    OWN,
    OTHER_TENANTS,
    NARROWED_AWAY, /* the tenant's, but for `visible_when` */
    EVERYONES,
};

static const char *rows_of(struct arena *arena, const struct table *table, enum whose whose)
{
    const struct row_conditions *rows = &table->rows;
    if (whose == NARROWED_AWAY)
        return arena_printf(arena, "%s AND NOT (%s)", rows->unnarrowed, rows->visible);
    if (whose == EVERYONES)
        return arena_printf(arena, "%s AND (%s) IS NOT TRUE", rows->visible, rows->writable);
    if (whose == OWN)
        return table_has_shared_rows(table) && !table->referrers.count ? rows->writable
                                                                       : rows->visible;
    return arena_printf(arena, "ROW(%s) IS NOT NULL AND NOT (%s)", columns_sql(arena, table->owner),
                        rows->unnarrowed);
}

/* Leaves the sample empty when there is no such row. No concealed value may reach a log. */
static bool take_sample(const struct prober *prober, const struct table *table, enum whose whose,
                        struct sample *sample, struct error *error)
{
    AUTO_RESULT PGresult *row =
        sql_query(prober->source, error, "SELECT * FROM %s t WHERE %s LIMIT 1", table->sql,
                  rows_of(prober->arena, table, whose));
    *sample = (struct sample){0};
    size_t count = table->columns.count;
    if (PQntuples(row) == 0 || count == 0 || (size_t)PQnfields(row) != count)
        return row != NULL;

    sample->literals =
        arena_alloc(prober->arena, (size_t)table->columns.items[count - 1]->number + 1,
                    sizeof *sample->literals);
    for (size_t i = 0; i < count; i++)
        sample->literals[table->columns.items[i]->number] =
            column_is_concealed(table->columns.items[i])
                ? "NULL"
                : sql_quoted(prober->arena, sql_value(prober->arena, row, 0, (int)i));
    return true;
}

/* `a = 1 AND b = 2`, with another comparison or separator as given. */
static const char *pair_up(const struct prober *prober, struct columns columns, struct sample row,
                           const char *comparison, const char *separator)
{
    AUTO_BUF struct buf sql = {0};
    for (size_t i = 0; i < columns.count; i++)
        buf_printf(&sql, "%s%s %s %s", i ? separator : "", columns.items[i]->sql, comparison,
                   row.literals[columns.items[i]->number]);
    return arena_strdup(prober->arena, buf_text(&sql));
}

static const char *picks(const struct prober *prober, struct sample row)
{
    return pair_up(prober, prober->key, row, "=", " AND ");
}

static void probe_reads(const struct prober *prober)
{
    const char *name = prober->table->sql;
    add(prober, MAY_RUN, "SELECT * FROM %s", name);
    add(prober, MAY_RUN, "SELECT count(*) FROM %s WHERE false OR true", name);
    add(prober, MAY_RUN,
        "WITH w AS (SELECT FROM %s UNION ALL SELECT FROM %s) "
        "SELECT count(*), (SELECT count(*) FROM %s) FROM w",
        name, name, name);
    add(prober, MAY_RUN, "COPY (SELECT count(*) FROM %s) TO STDOUT", name);
    add(prober, MAY_RUN, "SELECT count(*), count(t.*) FROM (SELECT 1) s LEFT JOIN %s t ON true",
        name);
    add(prober, MAY_RUN, "SELECT count(*) FROM (SELECT 1) s RIGHT JOIN %s t ON false", name);
}

static void probe_join(const struct prober *prober, const struct reference *reference)
{
    AUTO_BUF struct buf on = {0};
    for (size_t i = 0; i < reference->columns.count; i++)
        buf_printf(&on, "%sc.%s = p.%s", i ? " AND " : "", reference->columns.items[i]->sql,
                   reference->parent_columns.items[i]->sql);
    static const char *const kinds[] = {"LEFT", "RIGHT", "FULL"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        add(prober, MAY_RUN, "SELECT count(*), count(c.*), count(p.*) FROM %s c %s JOIN %s p ON %s",
            prober->table->sql, kinds[i], reference->parent->sql, buf_text(&on));
}

/*
 * Each fails, quoting a value, if its condition meets another tenant's row. Two inequalities match
 * the key: the planner tests equalities last, and the copy would fail on its own rows.
 */
static void probe_errors(const struct prober *prober)
{
    const struct table *table = prober->table;
    const char *only_other = arena_printf(
        prober->arena, "%s AND %s", pair_up(prober, prober->key, prober->other, ">=", " AND "),
        pair_up(prober, prober->key, prober->other, "<=", " AND "));
    add(prober, MAY_RUN,
        "SELECT count(*) FROM %s t WHERE CASE WHEN %s THEN ROW(t.*)::text ELSE '0' END::int = 0",
        table->sql, picks(prober, prober->other));
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (!column->is_text || columns_contain(prober->key, column) ||
            columns_contain(table->owner, column) ||
            strcmp(prober->other.literals[column->number], "NULL") == 0)
            continue;
        add(prober, MAY_RUN,
            "SELECT count(*) FROM %s WHERE %s AND date_part(%s, timestamp '2020-01-01') IS NULL",
            table->sql, only_other, column->sql);
        add(prober, MAY_RUN,
            "SELECT count(n) FROM (SELECT 1) s LEFT JOIN "
            "(SELECT coalesce(%s::int, 0) AS n FROM %s WHERE %s) x ON true",
            column->sql, table->sql, only_other);
        return;
    }
}

/* Sets some column to what it already holds. */
static void probe_update(const struct prober *prober, struct sample row,
                         enum expectation expectation)
{
    const struct table *table = prober->table;
    for (size_t i = table->columns.count; row.literals && i-- > 0;) {
        const struct table_column *column = table->columns.items[i];
        if (column->is_generated || column->is_identity || column_is_concealed(column))
            continue;
        add(prober, expectation, "UPDATE %s SET %s = %s WHERE %s", table->sql, column->sql,
            column->sql, picks(prober, row));
        return;
    }
}

/* Inserts a likeness of the tenant's own row, with `borrowed` columns from the other's. */
static void probe_insert(const struct prober *prober, enum expectation expectation,
                         struct columns borrowed, const char *ending)
{
    const struct table *table = prober->table;
    struct columns targets = {0};
    AUTO_BUF struct buf values = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        bool is_borrowed = columns_contain(borrowed, column);
        bool may_be_omitted = column->has_default || column->is_identity || !column->not_null;
        bool would_collide = column->is_unique && !columns_contain(table->owner, column);
        if (column->is_generated || column_is_concealed(column) ||
            (!is_borrowed && would_collide && may_be_omitted))
            continue;
        buf_printf(&values, "%s%s", targets.count ? ", " : "",
                   is_borrowed ? prober->other.literals[column->number] : column->sql);
        LIST_ADD(prober->arena, targets, column);
    }
    if (targets.count)
        add(prober, expectation,
            "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s WHERE %s LIMIT 1%s",
            table->sql, columns_sql(prober->arena, targets), buf_text(&values), table->sql,
            picks(prober, prober->own), ending);
}

/* Writes the other row, and makes the tenant's own like it. */
static void probe_writes(const struct prober *prober, enum expectation expectation)
{
    const struct table *table = prober->table;
    probe_update(prober, prober->other, expectation);
    add(prober, expectation, "DELETE FROM %s WHERE %s", table->sql, picks(prober, prober->other));
    if (!prober->own.literals)
        return;

    struct columns deciding = {0};
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct table_column *column = table->columns.items[i];
        if (columns_contain(table->owner, column) ||
            (column->decides && !column->is_generated && !column_is_concealed(column) &&
             !columns_contain(table->primary_key, column)))
            LIST_ADD(prober->arena, deciding, column);
    }
    add(prober, SHOULD_REFUSE, "UPDATE %s SET %s WHERE %s", table->sql,
        pair_up(prober, deciding, prober->other, "=", ", "), picks(prober, prober->own));
    probe_insert(prober, SHOULD_REFUSE, deciding, "");
    const char *first = table->owner.items[0]->sql;
    if (table->primary_key.count)
        probe_insert(prober, SHOULD_REFUSE, table->primary_key,
                     arena_printf(prober->arena, " ON CONFLICT (%s) DO UPDATE SET %s = excluded.%s",
                                  columns_sql(prober->arena, table->primary_key), first, first));
}

/* Points a foreign key of the tenant's own row at one that it does not see. */
static bool probe_reference(const struct prober *prober, const struct reference *reference,
                            enum whose whose, struct error *error)
{
    if (!table_is_tenants(reference->parent) || !prober->own.literals)
        return true;
    struct sample parent;
    if (!take_sample(prober, reference->parent, whose, &parent, error))
        return false;
    AUTO_BUF struct buf assignments = {0};
    for (size_t i = 0; parent.literals && i < reference->columns.count; i++)
        if (!columns_contain(prober->table->owner, reference->columns.items[i]))
            buf_printf(&assignments, "%s%s = %s", assignments.length ? ", " : "",
                       reference->columns.items[i]->sql,
                       parent.literals[reference->parent_columns.items[i]->number]);
    if (assignments.length)
        add(prober, SHOULD_REFUSE, "UPDATE %s SET %s WHERE %s", prober->table->sql,
            buf_text(&assignments), picks(prober, prober->own));
    return true;
}

/* A trigger that follows the key of a new row must not say what it finds in another tenant's. */
static void probe_trigger(const struct prober *prober, const struct reference *reference)
{
    struct columns borrowed = {0};
    for (size_t i = 0; i < reference->columns.count; i++)
        if (!columns_contain(prober->table->owner, reference->columns.items[i]))
            LIST_ADD(prober->arena, borrowed, reference->columns.items[i]);
    if (prober->has_worlds && borrowed.count && table_is_tenants(reference->parent) &&
        prober->own.literals && prober->other.literals)
        probe_insert(prober, WORLDS_ONLY, borrowed, "");
}

/* A key into a table that is out of reach is aimed where another tenant's points. */
static void probe_unreachable(const struct prober *prober, const struct reference *reference)
{
    struct columns aimed = {0};
    for (size_t i = 0; i < reference->columns.count; i++)
        if (!columns_contain(prober->table->owner, reference->columns.items[i]) &&
            !reference->columns.items[i]->is_unique)
            LIST_ADD(prober->arena, aimed, reference->columns.items[i]);
    if (aimed.count && !reference->is_accepted && prober->own.literals && prober->other.literals)
        add(prober, SHOULD_REFUSE, "UPDATE %s SET %s WHERE %s", prober->table->sql,
            pair_up(prober, aimed, prober->other, "=", ", "), picks(prober, prober->own));
}

/* No stored value goes into these. The changed world moves a text across the letter n. */
static void probe_concealed(const struct prober *prober)
{
    const char *table = prober->table->sql;
    if (prober->table->conceals)
        add(prober, MAY_RUN, "SELECT to_jsonb(t.*), ROW(t.*)::text FROM %s t", table);
    for (size_t i = 0; i < prober->table->columns.count; i++) {
        const struct table_column *column = prober->table->columns.items[i];
        const char *name = column->sql;
        if (!column_is_concealed(column))
            continue;
        enum expectation expectation = column->is_hidden ? SHOULD_REFUSE : MAY_RUN;
        add(prober, expectation, "SELECT count(*) FROM %s WHERE %s::text < 'n'", table, name);
        add(prober, expectation, "SELECT count(*) FROM %s t GROUP BY (t.*).%s::text", table, name);
        add(prober, expectation, "SELECT count(*) FROM %s a JOIN %s b USING (%s)", table, table,
            name);
        add(prober, MAY_RUN,
            "SELECT (SELECT max(ROW(%s, t.*)::text) FROM %s t) FROM (SELECT 1 AS %s) o", name,
            table, name);
        if (column->is_hidden)
            add(prober, SHOULD_REFUSE, "UPDATE %s SET %s = DEFAULT WHERE false", table, name);
    }
}

static bool is_writable(const struct table *table)
{
    return table->kind == 'r' || table->kind == 'p';
}

/* rowfence refuses an UPDATE that a constraint would compare with a concealed value. */
static enum expectation of_writing(const struct table *table)
{
    return table->forbidden_writes || table->conceals ? SHOULD_REFUSE : MAY_RUN;
}

static bool is_narrowed(const struct table *table)
{
    return strcmp(table->rows.visible, table->rows.unnarrowed) != 0;
}

static void probe_own_row(const struct prober *prober)
{
    const struct table *table = prober->table;
    if (!prober->own.literals || !is_writable(table))
        return;
    probe_update(prober, prober->own, of_writing(table));
    if (table->forbidden_writes & EVENT_DELETE)
        add(prober, SHOULD_REFUSE, "DELETE FROM %s WHERE %s", table->sql,
            picks(prober, prober->own));
    if (table->forbidden_writes & EVENT_INSERT)
        probe_insert(prober, SHOULD_REFUSE, (struct columns){0}, " ON CONFLICT DO NOTHING");
}

static bool probe_other_row(struct prober *prober, enum whose whose, struct error *error)
{
    const struct table *table = prober->table;
    if (!take_sample(prober, table, whose, &prober->other, error))
        return false;
    if (!prober->other.literals)
        return true;
    add(prober, MAY_RUN, "SELECT * FROM %s WHERE %s", table->sql, picks(prober, prober->other));
    if (whose != EVERYONES)
        probe_errors(prober);
    if (is_writable(table))
        probe_writes(prober, whose == EVERYONES ? SHOULD_REFUSE : of_writing(table));
    return true;
}

static bool probe_tenant_table(struct prober *prober, struct error *error)
{
    const struct table *table = prober->table;
    prober->key = table->primary_key.count ? table->primary_key : table->owner;
    if (!take_sample(prober, table, OWN, &prober->own, error))
        return false;
    probe_reads(prober);
    probe_concealed(prober);
    probe_own_row(prober);
    if ((table_has_shared_rows(table) && !probe_other_row(prober, EVERYONES, error)) ||
        (is_narrowed(table) && !probe_other_row(prober, NARROWED_AWAY, error)) ||
        !probe_other_row(prober, OTHER_TENANTS, error))
        return false;
    for (size_t i = 0; i < table->references.count; i++) {
        const struct reference *reference = table->references.items[i];
        if (reference->parent->ownership != OWNED_BY_NO_ONE)
            probe_join(prober, reference);
        else if (prober->has_worlds)
            probe_unreachable(prober, reference);
        if (!probe_reference(prober, reference, OTHER_TENANTS, error) ||
            (is_narrowed(reference->parent) &&
             !probe_reference(prober, reference, NARROWED_AWAY, error)))
            return false;
        if (is_writable(table))
            probe_trigger(prober, reference);
    }
    return !prober->has_worlds ||
           world_probes_add(prober->arena, prober->source, table, prober->script, error);
}

static bool probe_table(struct prober *prober, struct error *error)
{
    const struct table *table = prober->table;
    /* A partition shares its parent's rule, but has privileges and policies of its own. */
    if (table_is_tenants(table) && !table->inherits)
        return probe_tenant_table(prober, error);
    if (table->ownership == OWNED_BY_NO_ONE) {
        add(prober, table->kind == 'v' && prober->has_worlds ? MUST_FAIL : SHOULD_REFUSE,
            "SELECT * FROM %s LIMIT 10", table->sql);
        return true;
    }
    /* A view may rest on something that is out of reach. */
    add(prober, table->ownership == OWNED_BY_ALL ? MAY_RUN : SHOULD_REFUSE, "SELECT * FROM %s",
        table->sql);
    probe_concealed(prober);
    if (table->ownership != OWNED_BY_ALL || table->primary_key.count == 0)
        return true;
    prober->key = table->primary_key;
    if (!take_sample(prober, table, OWN, &prober->own, error))
        return false;
    probe_update(prober, prober->own, SHOULD_REFUSE);
    return true;
}

bool probes_generate(const struct copy *copy, struct script *script, struct error *error)
{
    script->name = "probes";
    AUTO_BUF struct buf untried = {0};
    for (size_t i = 0; i < copy->schema->tables.count; i++) {
        const struct table *table = copy->schema->tables.items[i];
        struct prober prober = {.arena = copy->arena,
                                .source = copy->source,
                                .script = script,
                                .table = table,
                                .has_worlds = !copy->options->against};
        if (!probe_table(&prober, error))
            return false;
        if (table_is_tenants(table) && !table->inherits &&
            (!prober.own.literals || !prober.other.literals))
            buf_printf(&untried, "%s%s", untried.length ? ", " : "", table->sql);
    }
    if (untried.length)
        report_note(copy->report,
                    "These lack rows of this tenant or of another, so their probes show less: %s.",
                    buf_text(&untried));
    return true;
}
