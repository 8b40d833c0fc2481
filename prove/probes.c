#include "prove/probes.h"

#include <string.h>

#include "prove/worlds/probes.h"

enum expectation {
    MAY_RUN,
    SHOULD_REFUSE,
    WORLDS_ONLY,
};

/* One row, as a literal for each column number. Only its keys go into statements. */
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
                                  .should_refuse = expectation == SHOULD_REFUSE,
                                  .worlds_only = expectation == WORLDS_ONLY};
    va_end(arguments);
    LIST_ADD(prober->arena, prober->script->statements, statement);
}

/* Leaves the sample empty when there is no such row. */
static bool take_sample(const struct prober *prober, const struct table *table, bool is_own,
                        struct sample *sample, struct error *error)
{
    const char *has_owner = "true";
    if (table_is_tenants(table))
        has_owner = arena_printf(prober->arena, "ROW(%s) IS NOT NULL",
                                 columns_sql(prober->arena, table->owner));
    AUTO_RESULT PGresult *row =
        sql_query(prober->source, error, "SELECT * FROM %s t WHERE %s AND %s (%s) LIMIT 1",
                  table->sql, has_owner, is_own ? "" : "NOT", table->is_own);
    *sample = (struct sample){0};
    size_t count = table->columns.count;
    if (PQntuples(row) == 0 || count == 0 || (size_t)PQnfields(row) != count)
        return row != NULL;

    sample->literals =
        arena_alloc(prober->arena, (size_t)table->columns.items[count - 1]->number + 1,
                    sizeof *sample->literals);
    for (size_t i = 0; i < count; i++)
        sample->literals[table->columns.items[i]->number] =
            sql_quoted(prober->arena, sql_value(prober->arena, row, 0, (int)i));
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
    if (prober->other.literals)
        add(prober, MAY_RUN, "SELECT * FROM %s WHERE %s", name, picks(prober, prober->other));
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
        if (column->is_generated || column->is_identity)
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
        if (column->is_generated || (!is_borrowed && would_collide && may_be_omitted))
            continue;
        buf_printf(&values, "%s%s", targets.count ? ", " : "",
                   is_borrowed ? prober->other.literals[column->number] : column->sql);
        LIST_ADD(prober->arena, targets, column);
    }
    add(prober, expectation,
        "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s WHERE %s LIMIT 1%s",
        table->sql, columns_sql(prober->arena, targets), buf_text(&values), table->sql,
        picks(prober, prober->own), ending);
}

static void probe_writes(const struct prober *prober)
{
    const struct table *table = prober->table;
    probe_update(prober, prober->own, MAY_RUN);
    probe_update(prober, prober->other, MAY_RUN);
    if (prober->other.literals)
        add(prober, MAY_RUN, "DELETE FROM %s WHERE %s", table->sql, picks(prober, prober->other));
    if (!prober->own.literals || !prober->other.literals)
        return;

    add(prober, SHOULD_REFUSE, "UPDATE %s SET %s WHERE %s", table->sql,
        pair_up(prober, table->owner, prober->other, "=", ", "), picks(prober, prober->own));
    probe_insert(prober, SHOULD_REFUSE, table->owner, "");
    const char *first = table->owner.items[0]->sql;
    if (table->primary_key.count)
        probe_insert(prober, SHOULD_REFUSE, table->primary_key,
                     arena_printf(prober->arena, " ON CONFLICT (%s) DO UPDATE SET %s = excluded.%s",
                                  columns_sql(prober->arena, table->primary_key), first, first));
}

/* Points a foreign key of the tenant's own row at another tenant's. */
static bool probe_reference(const struct prober *prober, const struct reference *reference,
                            struct error *error)
{
    if (!table_is_tenants(reference->parent) || !prober->own.literals)
        return true;
    struct sample parent;
    if (!take_sample(prober, reference->parent, false, &parent, error))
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

static bool probe_tenant_table(struct prober *prober, struct error *error)
{
    const struct table *table = prober->table;
    bool is_writable = table->kind == 'r' || table->kind == 'p';
    prober->key = table->primary_key.count ? table->primary_key : table->owner;
    if (!take_sample(prober, table, true, &prober->own, error) ||
        !take_sample(prober, table, false, &prober->other, error))
        return false;
    probe_reads(prober);
    if (prober->other.literals)
        probe_errors(prober);
    if (is_writable)
        probe_writes(prober);
    for (size_t i = 0; i < table->references.count; i++) {
        const struct reference *reference = &table->references.items[i];
        if (reference->parent->ownership != OWNED_BY_NO_ONE)
            probe_join(prober, reference);
        if (!probe_reference(prober, reference, error))
            return false;
        if (is_writable)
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
        add(prober, SHOULD_REFUSE, "SELECT * FROM %s LIMIT 10", table->sql);
        return true;
    }
    /* A view may rest on something that is out of reach. */
    add(prober, table->ownership == OWNED_BY_ALL ? MAY_RUN : SHOULD_REFUSE, "SELECT * FROM %s",
        table->sql);
    if (table->ownership != OWNED_BY_ALL || table->primary_key.count == 0)
        return true;
    prober->key = table->primary_key;
    if (!take_sample(prober, table, true, &prober->own, error))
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
