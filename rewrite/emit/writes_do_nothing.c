/*
 * Guarantees that DO NOTHING does not skip a row because another tenant has stored its key. That
 * would lose the row, and let one statement test 100,000 guesses. Each proposed row is computed
 * once, defaults included, and looked up in every key that spans tenants; finding another tenant's
 * row is an error. The lookup sees the statement's snapshot, and so misses a key that is committed
 * while the statement runs.
 *
 * DO UPDATE ... WHERE would see that one too, but it needs a single unique key, locks the row that
 * it meets, and fails on `VALUES ('a'), ('a')`. It serves only where the lookup is blind: under row
 * security, or when a trigger sets the key. There the tenant's own conflicts are taken out first,
 * and the server is left to fail on any other.
 */
#include "rewrite/emit/writes_do_nothing.h"

#include <string.h>

#include "policy/predicate.h"
#include "rewrite/emit/edits.h"
#include "rewrite/emit/writes_parents.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"
#include "rewrite/write/arbiters.h"

struct screen {
    struct write *write;
    struct text *text;
    struct analysis *analysis;
    struct row row;
    const char *alias; /* of the proposed rows, whose columns are `column1` and so on */
};

static const char *proposed_value(const struct screen *screen, const struct column *column)
{
    const struct relation *table = screen->write->relation;
    const struct assigned_value *assigned = row_find(screen->row, column);
    if (column->generated)
        return column->default_sql;
    if (same_column(column, ownership_tenant_column(table)))
        return sql_tenants(screen->analysis, table);
    return assigned ? sql_printf(screen->analysis, "%s.column%td", screen->alias,
                                 assigned - screen->row.items + 1)
                    : "NULL";
}

/* A FROM item with the proposed row under its columns' names. */
static const char *proposed_row(const struct screen *screen, const struct arbiter *arbiter)
{
    struct analysis *analysis = screen->analysis;
    const struct relation *table = screen->write->relation;
    AUTO_BUF struct buf plain = {0};
    AUTO_BUF struct buf generated = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!arbiter_reads_column(arbiter, column))
            continue;
        const char *sql = proposed_value(screen, column);
        /* With the column's own modifiers and collation, on which the key's expressions depend. */
        struct buf *list = column->generated ? &generated : &plain;
        buf_printf(list, "%sCAST(%s AS %s)%s%s AS %s", list->length ? ", " : "", sql,
                   column->type_sql, column->collation_sql ? " COLLATE " : "",
                   column->collation_sql ? column->collation_sql : "",
                   sql_name(analysis, column->name));
    }
    const char *name = text_new_name(screen->text, 'n');
    /* A constant here would let the planner fold the guard of proposed_element() away. */
    const char *item = sql_printf(analysis, "(SELECT %s%s) AS %s", buf_text(&plain),
                                  arbiter->key->predicate_sql ? " OFFSET 0" : "", name);
    return generated.length ? sql_printf(analysis, "(SELECT *, %s FROM %s) AS %s",
                                         buf_text(&generated), item, name)
                            : item;
}

/* True of the rows that are in the index. */
static const char *index_predicate(struct analysis *analysis, const struct unique_key *key)
{
    if (key->predicate_sql && key->partition_sql)
        return sql_printf(analysis, "(%s) AND (%s)", key->predicate_sql, key->partition_sql);
    return key->predicate_sql   ? key->predicate_sql
           : key->partition_sql ? key->partition_sql
                                : "true";
}

/*
 * An index's expression may fail on a row outside its predicate. Here the predicate guards it on
 * the proposed row. It also makes the comparison dearer than the predicate alone, which a scan then
 * tests first on each stored row.
 */
static const char *proposed_element(struct analysis *analysis, const struct unique_key *key,
                                    size_t position)
{
    const char *sql = key->elements.items[position].sql;
    return key->predicate_sql
               ? sql_printf(analysis, "CASE WHEN %s THEN %s END", key->predicate_sql, sql)
               : sql;
}

/* Only a lock tells that another write of this statement has deleted the tenant's own row. */
static const char *meets_stored_row(const struct screen *screen, const struct arbiter *arbiter,
                                    bool own)
{
    struct analysis *analysis = screen->analysis;
    const struct unique_key *key = arbiter->key;
    const char *stored = text_new_name(screen->text, 'p');
    const char *proposed = text_new_name(screen->text, 'n');
    const char *label = text_new_name(screen->text, 'c');
    const char *lock = screen->text->modified_tables.count
                           ? sql_printf(analysis, " FOR KEY SHARE OF %s", stored)
                           : "";
    AUTO_BUF struct buf elements = {0};
    AUTO_BUF struct buf match = {0};
    for (size_t i = 0; i < key->elements.count; i++) {
        const char *left = key->elements.items[i].sql;
        const char *right = sql_printf(analysis, "%s.%s_%zu", proposed, label, i);
        buf_printf(&elements, "%s%s AS %s_%zu", i ? ", " : "", proposed_element(analysis, key, i),
                   label, i);
        buf_printf(&match, "(%s %s %s", left, key->elements.items[i].operator_sql, right);
        if (key->nulls_conflict)
            buf_printf(&match, " OR %s IS NULL AND %s IS NULL", left, right);
        buf_add_text(&match, ") AND ");
    }
    /* A partition is read through its parent, since the role may have no right to name it. */
    const struct relation *table = screen->write->relation;
    const char *lookup = sql_printf(
        analysis,
        "SELECT FROM %s%s %s, (SELECT %s FROM %s WHERE %s) AS %s WHERE %s(%s) AND (%s) %s",
        table->kind == 'p' ? "" : "ONLY ", sql_relation(analysis, table), stored,
        buf_text(&elements), proposed_row(screen, arbiter), index_predicate(analysis, key),
        proposed, buf_text(&match), index_predicate(analysis, key),
        filter_for_alias(screen->text, table, stored),
        own ? sql_printf(analysis, "IS TRUE%s", lock) : "IS NOT TRUE");
    return sql_printf(analysis, "EXISTS (%s)", lookup);
}

/* Whether the key's check is going to pass. That check alone is relied on. */
static const char *has_parent(const struct screen *screen, const struct foreign_key *key)
{
    struct analysis *analysis = screen->analysis;
    const char *own = text_new_name(screen->text, 'n');
    const char *parent = text_new_name(screen->text, 'h');
    AUTO_BUF struct buf values = {0};
    AUTO_BUF struct buf nulls = {0};
    AUTO_BUF struct buf match = {0};
    for (size_t i = 0; i < key->column_count; i++) {
        buf_printf(&values, "%sCAST(%s AS %s) AS column%zu", i ? ", " : "",
                   proposed_value(screen, key->columns[i]), key->columns[i]->type_sql, i + 1);
        buf_printf(&nulls, "%s.column%zu IS NULL OR ", own, i + 1);
        buf_printf(&match, "%s.%s %s %s.column%zu AND ", parent,
                   sql_name(analysis, key->parent_columns[i]->name),
                   predicate_key_equals(analysis->catalog, key, i), own, i + 1);
    }
    return sql_printf(analysis,
                      "(SELECT %sEXISTS (SELECT FROM %s %s WHERE %s%s OFFSET 0) "
                      "FROM (SELECT %s OFFSET 0) AS %s)",
                      buf_text(&nulls), filter_parent_name(screen->text, key), parent,
                      buf_text(&match), filter_for_alias(screen->text, key->parent, parent),
                      buf_text(&values), own);
}

/*
 * Inside CASE each lookup stays a subquery that runs for one row, and never becomes a join. A row
 * that has its parents is left for the server to skip, after its defaults and its constraints.
 */
static const char *row_test(const struct screen *screen)
{
    const struct arbiters *arbiters = &screen->write->arbiters;
    AUTO_BUF struct buf whens = {0};
    for (size_t i = 0; !arbiters->are_blind && i < arbiters->count; i++) {
        if (arbiters->items[i].spans_tenants)
            buf_printf(&whens, " WHEN %s THEN %s",
                       meets_stored_row(screen, &arbiters->items[i], false),
                       failure_sql(screen->write, MARKER_CONFLICT, ""));
    }
    size_t spared = arbiters->are_blind ? 0 : arbiters->spared_keys.count;
    for (size_t i = 0; i < spared; i++)
        buf_printf(&whens, " %s %s%s", i ? "AND" : "WHEN",
                   has_parent(screen, arbiters->spared_keys.items[i]),
                   i + 1 < spared ? "" : " THEN true");
    for (size_t i = 0; (arbiters->are_blind || spared) && i < arbiters->count; i++) {
        if (arbiters->items[i].is_foreseen)
            buf_printf(&whens, " WHEN %s THEN false",
                       meets_stored_row(screen, &arbiters->items[i], true));
    }
    return whens.length ? sql_printf(screen->analysis, "CASE%s ELSE true END", buf_text(&whens))
                        : "true";
}

/* `PARTITION BY` for the proposed rows with one key. A row that is not in the index is alone. */
static const char *same_key_window(const struct screen *screen, const struct arbiter *arbiter)
{
    struct analysis *analysis = screen->analysis;
    const struct unique_key *key = arbiter->key;
    const char *from = sql_printf(analysis, "FROM %s WHERE %s", proposed_row(screen, arbiter),
                                  index_predicate(analysis, key));
    AUTO_BUF struct buf values = {0};
    AUTO_BUF struct buf not_null = {0};
    for (size_t i = 0; i < key->elements.count; i++) {
        const char *element = proposed_element(analysis, key, i);
        buf_printf(&values, "(SELECT %s %s), ", element, from);
        if (!key->nulls_conflict)
            buf_printf(&not_null, " AND %s IS NOT NULL", element);
    }
    return sql_printf(analysis, "PARTITION BY %sCOALESCE((SELECT 0 %s%s), %s.place)",
                      buf_text(&values), from, buf_text(&not_null), screen->alias);
}

/*
 * A row that is the first with each of its keys will be inserted, so a later row that shares one of
 * them is skipped. Any other conflict among the rows is left to the server.
 */
static struct wrapping skip_repeated_keys(const struct screen *screen, const char *columns)
{
    struct analysis *analysis = screen->analysis;
    const struct arbiters *arbiters = &screen->write->arbiters;
    const char *alias = screen->alias;
    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf taken = {0};
    for (size_t i = 0; i < arbiters->count; i++) {
        const struct arbiter *arbiter = &arbiters->items[i];
        if (arbiter->key->is_exclusion || !arbiter->is_foreseen)
            continue;
        const char *window = same_key_window(screen, arbiter);
        buf_printf(&first,
                   " AND pg_catalog.min(%s.place) OVER (%s) OPERATOR(pg_catalog.=) %s.place", alias,
                   window, alias);
        buf_printf(&taken, " OR pg_catalog.bool_or(%s.is_first) OVER (%s)", alias, window);
    }
    return (struct wrapping){
        sql_printf(
            analysis,
            "SELECT %s FROM (SELECT *, false%s AS is_taken FROM (SELECT *, true%s AS is_first "
            "FROM (SELECT *, pg_catalog.row_number() OVER () AS place FROM ",
            columns, buf_text(&taken), buf_text(&first)),
        sql_printf(analysis,
                   ") AS %s) AS %s) AS %s WHERE %s.is_first OR NOT %s.is_taken ORDER BY %s.place",
                   alias, alias, alias, alias, alias, alias)};
}

/* A key with a serial number or a random value in it is not what the client means to skip on. */
static bool is_made_up(const struct screen *screen, const struct unique_key *key)
{
    for (size_t i = 0; i < key->elements.count; i++) {
        const struct assigned_value *assigned =
            row_find(screen->row, key->elements.items[i].column);
        if (assigned && assigned->was_default && assigned->column->default_sql &&
            strchr(assigned->column->default_sql, '('))
            return true;
    }
    return false;
}

/* The one key that a clause without a target is about, if it can be named; or NULL. */
static const struct arbiter *sole_arbiter(const struct screen *screen)
{
    const struct arbiters *arbiters = &screen->write->arbiters;
    const struct arbiter *sole = NULL;
    for (size_t i = 0; i < arbiters->count; i++) {
        if (is_made_up(screen, arbiters->items[i].key))
            continue;
        if (sole)
            return NULL;
        sole = &arbiters->items[i];
    }
    return sole && !sole->key->is_exclusion && sole->table == screen->write->relation ? sole : NULL;
}

static const char *conflict_target(struct analysis *analysis, const struct unique_key *key)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < key->elements.count; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", key->elements.items[i].sql);
    return sql_printf(analysis, "(%s) WHERE %s", buf_text(&list),
                      key->predicate_sql ? key->predicate_sql : "true");
}

/* It updates nothing: the row that it meets is either the tenant's, and skipped, or an error. */
static const char *skip_only_own_row(struct write *write)
{
    struct wrapping guard = parents_guard_conflict(write, NULL);
    /* A trigger for each statement fires all the same. */
    if (write->relation->trigger_events & EVENT_UPDATE)
        write->analysis->statement.flags |= STATEMENT_LEAVES_STATE;
    return sql_printf(write->analysis, "DO UPDATE SET %s = DEFAULT WHERE %sfalse%s",
                      sql_name(write->analysis, write->relation->ownership->columns[0]->name),
                      guard.before, guard.after);
}

/* Leaves the server to skip only what cannot be another tenant's. */
static void narrow_clause(const struct screen *screen)
{
    struct write *write = screen->write;
    struct text *text = screen->text;
    size_t on = token_at(text, write->conflict->location);
    size_t action = token_find(text, on, TOKEN(DO));
    struct range do_nothing = {action, action + 2};
    const struct arbiter *sole = sole_arbiter(screen);
    if (write->conflict->infer && !write->arbiters.items[0].key->is_exclusion)
        edit_replace(text, do_nothing, skip_only_own_row(write));
    else if (!write->conflict->infer && sole)
        edit_replace(text, do_nothing,
                     sql_printf(screen->analysis, "%s %s",
                                conflict_target(screen->analysis, sole->key),
                                sole->spans_tenants ? skip_only_own_row(write) : "DO NOTHING"));
    else
        edit_replace(text, (struct range){on, do_nothing.end}, "");
}

struct wrapping do_nothing_screen(struct write *write, const struct store *store, const char *alias)
{
    struct analysis *analysis = write->analysis;
    struct screen screen = {write, write->text, analysis, store->proposed,
                            text_new_name(write->text, 's')};
    AUTO_BUF struct buf defaults = {0};
    AUTO_BUF struct buf kept = {0};
    for (size_t i = 0; i < screen.row.count; i++) {
        const struct assigned_value *assigned = &screen.row.items[i];
        if (i >= store->columns.count)
            buf_printf(&defaults, ", %s", default_sql(write, assigned->column));
        if (!assigned->column->generated || !assigned->was_default)
            buf_printf(&kept, "%s%s.column%zu", kept.length ? ", " : "", screen.alias, i + 1);
    }
    /* OFFSET 0 has each value and default computed once. */
    const char *before = sql_printf(analysis, "(SELECT %s.*%s FROM ", alias, buf_text(&defaults));
    const char *after =
        sql_printf(analysis, " OFFSET 0) AS %s WHERE %s",
                   alias_with_columns(analysis, screen.alias, screen.row.count), row_test(&screen));
    /* The sort ends the lookups before the first insert. A scan of a growing table is quadratic. */
    if (!write->arbiters.are_blind)
        return (struct wrapping){
            sql_printf(analysis, "SELECT %s FROM %s", buf_text(&kept), before),
            sql_printf(analysis, "%s ORDER BY pg_catalog.row_number() OVER ()", after)};
    narrow_clause(&screen);
    struct wrapping outer = skip_repeated_keys(&screen, buf_text(&kept));
    return (struct wrapping){sql_printf(analysis, "%s%s", outer.before, before),
                             sql_printf(analysis, "%s%s", after, outer.after)};
}
