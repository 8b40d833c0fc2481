/*
 * Guarantees that the value which is stored is the one that was checked, and that a failed check
 * stops the row before a constraint or a trigger sees it. It assumes that write/checks.c has chosen
 * carriers so that all other values can be copied.
 *
 * A check on the stored rows, in RETURNING, would come too late. With a key (order_id, line),
 *
 *     INSERT INTO lines VALUES (3, 1)  -- a unique violation tells what order 3 holds
 */
#include "rewrite/emit/writes_checks.h"

#include <assert.h>

#include "policy/predicate.h"
#include "rewrite/emit/writes_policy.h"
#include "rewrite/emit/writes_values.h"
#include "rewrite/text/sql.h"

enum {
    MAX_OWN_ROWS_REPEATED = 10000
};

struct checker {
    struct write *write;
    struct analysis *analysis;
    const char *each_row;
    const char *source;
    const struct foreign_key *key; /* that is being checked */
};

/* The given value is evaluated once and compared; what is stored is the tenant's own literal. */
static void check_tenant(const struct write *write, struct assigned_value *assigned)
{
    struct analysis *analysis = write->analysis;
    const struct column *column = assigned->column;
    const char *tenant = sql_tenants(analysis, write->relation);
    assigned_surround(analysis, assigned, "CASE WHEN CAST(",
                      sql_printf(analysis, " AS %s) %s %s THEN %s WHEN %s THEN NULL END",
                                 column->bare_type_sql, predicate_equals(analysis->catalog, column),
                                 tenant, tenant,
                                 failure_sql(write, MARKER_OTHER_TENANT, column->name)));
}

/*
 * Computes the value once, as `alias.value`, in a subquery where no parent's column can capture its
 * names either. It is tested there, beside the columns in `others`.
 */
static void test_once(const struct checker *check, struct assigned_value *assigned,
                      const char *alias, const char *others, const char *test, const char *failure)
{
    struct analysis *analysis = check->analysis;
    /* Tied to the row, or the server would compute it once for the whole statement. */
    if (check->each_row && value_has(&assigned->value, TRAIT_VOLATILE))
        others = sql_printf(analysis, "%s WHERE (%s IS NULL) IS NOT NULL", others, check->each_row);
    assigned_give_type(analysis, assigned);
    assigned_surround(
        analysis, assigned,
        sql_printf(analysis,
                   "(SELECT CASE WHEN %s THEN %s.value WHEN %s THEN NULL END FROM (SELECT ", test,
                   alias, failure),
        sql_printf(analysis, " AS value%s OFFSET 0) AS %s)", others, alias));
}

static bool holds_text(const struct catalog *catalog, oid id)
{
    const struct type *type = catalog_type_by_id(catalog, catalog_base_type(catalog, id));
    return type && (type->category == 'S' || holds_text(catalog, type->element));
}

static bool is_plain_text(const struct catalog *catalog, const struct column *column)
{
    oid base = catalog_base_type(catalog, column->type);
    return base == TYPE_TEXT || base == TYPE_VARCHAR;
}

/*
 * A value as its column will store it, and as the constraint will compare it with the key's column
 * at `position`. Its own collation, or a type such as char(n), would loosen the comparison.
 */
static const char *as_stored(const struct checker *check, const char *sql,
                             const struct column *column, size_t position)
{
    struct analysis *analysis = check->analysis;
    sql = sql_printf(analysis, "CAST(%s AS %s)", sql, column->type_sql);
    if (analysis->catalog->has_loose_collations && holds_text(analysis->catalog, column->type))
        sql = sql_printf(
            analysis,
            "CAST(pg_catalog.textin(pg_catalog.textout(CAST(%s AS pg_catalog.text))) AS %s)", sql,
            column->type_sql);
    if (is_plain_text(analysis->catalog, check->key->parent_columns[position]) &&
        !is_plain_text(analysis->catalog, column))
        sql = sql_printf(analysis, "CAST(%s AS pg_catalog.text)", sql);
    return sql;
}

static const char *copy_of(const struct checker *check, const struct assigned_value *assigned,
                           size_t position)
{
    assert(assigned_is_repeatable(assigned));
    const char *sql = assigned->must_be_tenant
                          ? sql_tenants(check->analysis, check->write->relation)
                      : assigned->sql ? assigned->sql
                                      : sql_copy(check->write->text, assigned->range);
    return as_stored(check, sql, assigned->column, position);
}

/* Adds these columns of one row, or of the row that stands for all, if each can be copied. */
static void add_copies(const struct checker *check, struct buf *query, struct row row,
                       const struct column *const *columns)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < check->key->column_count; i++) {
        const struct assigned_value *assigned = row_find(row, columns[i]);
        if (!assigned_is_repeatable(assigned))
            return;
        buf_printf(&list, "%s%s", i ? ", " : "", copy_of(check, assigned, i));
    }
    if (check->source)
        buf_printf(query, "SELECT DISTINCT %s FROM %s", buf_text(&list), check->source);
    else
        buf_printf(query, "%s(%s)", query->length ? ", " : "VALUES ", buf_text(&list));
}

static void check_row(const struct checker *check, const struct parents *parents,
                      const struct key_test *test)
{
    struct analysis *analysis = check->analysis;
    const char *alias = text_new_name(check->write->text, 'k');
    const char **values = parents_columns(parents, alias, NULL);
    AUTO_BUF struct buf others = {0};
    for (size_t i = 0; i < check->key->column_count; i++) {
        const struct assigned_value *assigned = row_find(test->row, check->key->columns[i]);
        if (assigned == test->carrier)
            values[i] =
                as_stored(check, sql_printf(analysis, "%s.value", alias), assigned->column, i);
        else
            buf_printf(&others, ", %s AS column%zu", copy_of(check, assigned, i), i + 1);
    }
    test_once(check, test->carrier, alias, buf_text(&others),
              policy_key_test(parents, test, values), policy_key_failure(parents));
}

static const char *test_of_copies(const struct checker *check, const struct parents *parents,
                                  struct row row)
{
    const char **values =
        arena_alloc(check->analysis->arena, check->key->column_count, sizeof *values);
    for (size_t i = 0; i < check->key->column_count; i++)
        values[i] = copy_of(check, row_find(row, check->key->columns[i]), i);
    return parents_test(parents, values);
}

/* Counts the rows that the checker's write proposes as parents. Returns how many there are. */
static size_t add_new_rows(const struct checker *check, struct parents *parents, struct rows rows)
{
    AUTO_BUF struct buf keys = {0};
    for (size_t i = 0; i < rows.count; i++)
        add_copies(check, &keys, rows.items[i], check->key->parent_columns);
    if (keys.length)
        parents_add_new_rows(parents, buf_text(&keys));
    return rows.count;
}

/* One test, carried by the first of them, covers all the rows whose values can be copied. */
static void check_key(const struct checker *check, const struct store *store,
                      const struct key_check *key)
{
    struct analysis *analysis = check->analysis;
    const struct rows rows = store->checked;
    const struct parents others = parents_of(check->write, key->key, store->updates);
    struct parents parents = others;
    size_t new_rows = key->counts_own_rows ? add_new_rows(check, &parents, rows) : 0;
    for (size_t i = 0; i < key->later_parents.count; i++) {
        struct write *later = key->later_parents.items[i];
        struct checker of_later = {later, analysis, .key = check->key};
        new_rows += add_new_rows(&of_later, &parents, later->stores.items[0].checked);
    }

    AUTO_BUF struct buf shared = {0};
    struct assigned_value *carrier = NULL;
    size_t repeated = 0;
    for (size_t i = 0; i < key->tests.count; i++) {
        const struct key_test *test = &key->tests.items[i];
        if (test->is_shared) {
            add_copies(check, &shared, test->row, key->key->columns);
            carrier = carrier ? carrier : test->carrier;
        } else {
            /* Each such test repeats all rows' keys, so the text would grow with their square. */
            repeated += new_rows;
            check_row(check, repeated > MAX_OWN_ROWS_REPEATED ? &others : &parents, test);
        }
    }
    if (!carrier)
        return;
    const char *test = rows.count > 1 || check->source
                           ? parents_test_all(&parents, buf_text(&shared))
                           : test_of_copies(check, &parents, rows.items[0]);
    /* The test has given a parameter its type. */
    if (!carrier->value.is_parameter)
        assigned_give_type(analysis, carrier);
    assigned_surround(analysis, carrier, sql_printf(analysis, "CASE WHEN %s THEN ", test),
                      sql_printf(analysis, " WHEN %s THEN NULL END",
                                 failure_sql(check->write, MARKER_FOREIGN_KEY, key->key->name)));
}

static void check_number_length(const struct checker *check, struct assigned_value *assigned)
{
    struct analysis *analysis = check->analysis;
    const char *alias = text_new_name(check->write->text, 'k');
    const char *message = sql_printf(
        analysis, "a number of 255 digits is too long for the index on %s", assigned->column->name);
    test_once(
        check, assigned, alias, "",
        sql_printf(analysis,
                   "pg_catalog.textregexeq(pg_catalog.concat(%s.value) "
                   "COLLATE pg_catalog.\"C\", '[0-9]{255}') IS FALSE",
                   alias),
        sql_printf(analysis, "pg_catalog.concat(%s)::boolean", sql_literal(analysis, message)));
}

void emit_checks(struct write *write, const struct store *store, const char *each_row,
                 const char *source)
{
    struct checker check = {write, write->analysis, each_row, source, NULL};
    const struct rows rows = store->checked;
    assert(!source || rows.count == 1);
    for (size_t i = 0; i < rows.count; i++) {
        for (size_t n = 0; n < rows.items[i].count; n++) {
            const struct assigned_value *assigned = &rows.items[i].items[n];
            write->draws_identity |= assigned->was_default && assigned->column->identity == 'a';
            if (rows.items[i].items[n].must_be_tenant)
                check_tenant(write, &rows.items[i].items[n]);
            if (rows.items[i].items[n].must_be_short)
                check_number_length(&check, &rows.items[i].items[n]);
        }
    }
    for (size_t i = 0; i < store->key_checks.count; i++) {
        check.key = store->key_checks.items[i].key;
        check_key(&check, store, &store->key_checks.items[i]);
    }
}
