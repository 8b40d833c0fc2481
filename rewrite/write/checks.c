#include "rewrite/write/checks.h"

#include <string.h>

#include "policy/key_safety.h"
#include "policy/predicate.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"
#include "rewrite/write/parents.h"

enum {
    MAX_OWN_ROWS_REPEATED = 10000
};

const char *checks_failure(struct analysis *analysis, const char *marker, const char *table,
                           const char *name)
{
    const char *text =
        sql_printf(analysis, "%s%zu:%s%zu:%s", marker, strlen(table), table, strlen(name), name);
    /* concat() is only stable, so the planner does not fold the cast and fail ahead of time. */
    return sql_printf(analysis, "pg_catalog.concat(%s)::boolean", sql_literal(analysis, text));
}

static void add_default(struct analysis *analysis, struct row *row, const struct column *column)
{
    if (!row_find(*row, column))
        LIST_ADD(analysis->arena, *row,
                 (struct cell){.column = column, .sql = "DEFAULT", .is_default = true});
}

/* Such a key points nowhere. A null in the owning key needs a check, unless NOT NULL rejects it. */
static bool is_left_null(const struct relation *relation, struct row row,
                         const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = relation_column(relation, key->columns[i]->name);
        if (!row_find(row, column) && !column->default_sql &&
            (key != relation->through || column->not_null))
            return true;
    }
    return false;
}

/* The defaults of a sealed key are the schema's choice, not the tenant's. */
static bool keeps_sealed_defaults(struct row row, const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct cell *cell = row_find(row, key->columns[i]);
        if (cell && !cell->is_default && !cell->was_default)
            return false;
    }
    return key_is_sealed(key);
}

void checks_add_omitted(const struct write *write, struct row *row)
{
    struct analysis *analysis = write->level->text->analysis;
    const struct relation *relation = write->relation;
    if (relation->tenant_column)
        add_default(analysis, row, relation->tenant_column);
    for (size_t i = 0; i < write->keys.checked.count; i++) {
        const struct foreign_key *key = write->keys.checked.items[i];
        if (is_left_null(relation, *row, key) ||
            (key->column_count == 1 && keeps_sealed_defaults(*row, key)))
            continue;
        for (size_t n = 0; n < key->column_count; n++)
            add_default(analysis, row, relation_column(relation, key->columns[n]->name));
    }
}

static void refuse_cell(const struct text *text, const struct cell *cell, const char *why,
                        const char *hint)
{
    refusal_hint(refuse(text, cell->range.end ? token_offset(text, cell->range.first) : NO_POSITION,
                        SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                        "column \"%s\" decides whose row this is, and %s", cell->column->name, why),
                 "%s", hint);
}

/* Spells out a checked column's DEFAULT, and copies a value that can be evaluated twice. */
static void prepare(struct text *text, struct cell *cell)
{
    const struct column *column = cell->column;
    if (cell->is_partial || column->generated)
        refuse_cell(text, cell, "cannot be checked when it is generated or assigned in part",
                    "Assign the whole column.");
    if (cell->is_default) {
        cell->is_default = false;
        cell->was_default = true;
        cell->sql =
            sql_printf(text->analysis, "(%s)", column->default_sql ? column->default_sql : "NULL");
        cell->value = (struct value){.type = TYPE_UNKNOWN, .is_null = !column->default_sql};
        /* Only a constant has no parentheses in it. */
        if (column->default_sql && strchr(column->default_sql, '('))
            cell->value.traits = TRAIT_VOLATILE;
    }
    if (!cell->copy && !cell->before && value_is_repeatable(&cell->value))
        cell->copy = cell->sql ? cell->sql : sql_copy(text, cell->range);
}

/* The check casts the value, which would accept a string where storing it does not. */
static void check_tenant_type(const struct text *text, const struct cell *cell)
{
    const struct catalog *catalog = text->analysis->catalog;
    const struct type *from = catalog_base_entry(catalog, cell->value.type);
    const struct type *to = catalog_base_entry(catalog, cell->column->type);
    if (!from || !to || !strchr("SB", from->category) || to->category == 'S')
        return;
    const struct cast *cast = catalog_cast(catalog, from->id, to->id);
    if (!cast || cast->context == 'e')
        refusal_hint(refuse(text, token_offset(text, cell->range.first), "42804", "syntax",
                            "column \"%s\" is of type %s but expression is of type %s",
                            cell->column->name, cell->column->bare_type_sql, from->name),
                     "You will need to rewrite or cast the expression.");
}

/* The given value is evaluated once and compared; what is stored is the tenant's own literal. */
static void check_tenant(const struct write *write, struct cell *cell)
{
    struct analysis *analysis = write->level->text->analysis;
    const struct relation *relation = write->relation;
    const char *tenant = sql_tenants(analysis, relation);
    bool was_default = cell->is_default;
    check_tenant_type(write->level->text, cell);
    prepare(write->level->text, cell);
    if (was_default)
        cell->sql = tenant;
    else
        cell_surround(analysis, cell, "CASE WHEN CAST(",
                      sql_printf(analysis, " AS %s) %s %s THEN %s WHEN %s THEN NULL END",
                                 cell->column->bare_type_sql,
                                 predicate_equals(analysis->catalog, cell->column), tenant, tenant,
                                 checks_failure(analysis, MARKER_OTHER_TENANT, relation->name,
                                                cell->column->name)));
    cell->copy = tenant;
    cell->value = (struct value){.type = cell->column->type};
}

struct key_check {
    struct write *write;
    struct rows rows;
    const struct foreign_key *key;
    struct text *text;
    struct analysis *analysis;
    struct parents parents; /* filled in when a row first needs them */
    size_t own_rows_repeated;
};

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
static const char *as_stored(const struct key_check *check, const char *sql,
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

/* `CAST(a AS int), CAST(b AS text)`, or NULL unless each of these columns has a copy. */
static const char *copies_of(const struct key_check *check, struct row row,
                             const struct column *const *columns)
{
    AUTO_BUF struct buf list = {0};
    for (size_t i = 0; i < check->key->column_count; i++) {
        struct cell *cell = row_find(row, columns[i]);
        if (!cell || cell->is_default || cell->is_partial)
            return NULL;
        prepare(check->text, cell);
        if (!cell->copy)
            return NULL;
        buf_printf(&list, "%s%s", i ? ", " : "", as_stored(check, cell->copy, cell->column, i));
    }
    return sql_take(check->analysis, &list);
}

/* Adds one row, or the row that stands for all, to a query of copies. */
static void add_copies(const struct key_check *check, struct buf *query, const char *copies)
{
    if (check->rows.source)
        buf_printf(query, "SELECT DISTINCT %s FROM %s", copies, check->rows.source);
    else
        buf_printf(query, "%s(%s)", query->length ? ", " : "VALUES ", copies);
}

static void add_own_rows(struct key_check *check)
{
    struct buf query = {0};
    for (size_t i = 0; i < check->rows.count; i++) {
        const char *copies = copies_of(check, check->rows.items[i], check->key->parent_columns);
        if (copies)
            add_copies(check, &query, copies);
    }
    if (query.length)
        parents_add_own_rows(&check->parents, sql_take(check->analysis, &query));
}

/* ORMs write every column back. The constraint then locks no parent, so neither may the check. */
static const char *current_value(const struct key_check *check)
{
    const struct column *column = check->key->columns[0];
    const struct catalog *catalog = check->analysis->catalog;
    bool compares_as_key = !column->loose_collation &&
                           strcmp(predicate_equals(check->analysis->catalog, column), "=") == 0 &&
                           catalog_base_type(catalog, column->type) ==
                               catalog_base_type(catalog, check->key->parent_columns[0]->type);
    if (!check->rows.updates || check->key->column_count > 1 || !compares_as_key)
        return NULL;
    return sql_printf(check->analysis, "%s.%s", filter_item_name(check->write->target),
                      sql_name(check->analysis, column->name));
}

static const struct parents *parents_for(struct key_check *check)
{
    if (check->parents.key)
        return &check->parents;
    check->parents = parents_of(check->write, check->key);
    check->parents.current = current_value(check);
    check->parents.updates = check->rows.updates;
    if (!check->rows.updates && parents_include_own_rows(check->write, check->key))
        add_own_rows(check);
    return &check->parents;
}

static const char *otherwise_fail(const struct key_check *check)
{
    return sql_printf(check->analysis, " WHEN %s THEN NULL END",
                      checks_failure(check->analysis, MARKER_FOREIGN_KEY,
                                     check->write->relation->name, check->key->name));
}

/* The planner may put a subquery's expression in place of each use of its column. */
static const char *copy_beside_carrier(const struct key_check *check, const struct cell *cell)
{
    if (!cell->copy)
        refuse_cell(check->text, cell,
                    "its key cannot be checked when several of its columns come from subqueries or "
                    "volatile functions",
                    "Compute the values in INSERT ... SELECT, in UPDATE's FROM, or in SET (a, b) = "
                    "(SELECT ...).");
    for (size_t i = 0; i < cell->value.reads.count; i++) {
        struct item *item = cell->value.reads.items[i];
        item->fenced |= item->kind == ITEM_DERIVED && !item->is_materialized;
    }
    return cell->copy ? cell->copy : "";
}

/*
 * Each row with a test of its own repeats the keys of all the rows. Past a limit it can point only
 * to other parents, or the text would grow with the square of the rows.
 */
static struct parents parents_for_one_row(struct key_check *check)
{
    struct parents parents = *parents_for(check);
    check->own_rows_repeated += check->rows.count;
    if (check->own_rows_repeated > MAX_OWN_ROWS_REPEATED)
        parents.written.count -= parents.ends_with_own_rows;
    return parents;
}

/*
 * The carrier's value is computed once, in a subquery, where no parent's column can capture its
 * names either. It is tested there, beside copies of the key's other values.
 */
static void check_once(struct key_check *check, struct row row, struct cell *carrier)
{
    struct analysis *analysis = check->analysis;
    const struct parents parents = parents_for_one_row(check);
    const char *alias = text_new_name(check->text, 'k');
    const char **values = parents_columns_of(&parents, alias);
    struct buf others = {0};
    for (size_t i = 0; i < check->key->column_count; i++) {
        const struct cell *cell = row_find(row, check->key->columns[i]);
        if (cell == carrier)
            values[i] = as_stored(check, sql_printf(analysis, "%s.value", alias), cell->column, i);
        else
            buf_printf(&others, ", %s AS column%zu",
                       as_stored(check, copy_beside_carrier(check, cell), cell->column, i), i + 1);
    }
    /* Tied to the row, or the server would compute it once for the whole statement. */
    if (check->rows.each_row && value_has(&carrier->value, TRAIT_VOLATILE))
        buf_printf(&others, " WHERE (%s IS NULL) IS NOT NULL", check->rows.each_row);
    cell_give_type(analysis, carrier);
    cell_surround(
        analysis, carrier,
        sql_printf(analysis, "(SELECT CASE WHEN %s THEN %s.value%s FROM (SELECT ",
                   parents_test(&parents, values), alias, otherwise_fail(check)),
        sql_printf(analysis, " AS value%s OFFSET 0) AS %s)", sql_take(analysis, &others), alias));
}

/* In `SET a = excluded.a`, which has been checked on its way in. */
static bool takes_proposed_key(const struct key_check *check, struct row row)
{
    const struct item *excluded = check->write->excluded;
    for (size_t i = 0; excluded && i < check->key->column_count; i++) {
        const struct cell *cell = row_find(row, check->key->columns[i]);
        if (cell->value.item != excluded ||
            cell->value.output != outputs_find(excluded->columns, cell->column->name))
            return false;
    }
    return excluded;
}

/* The cell that carries a row's check, or NULL when the key needs none in this row. */
static struct cell *carrier_of(const struct key_check *check, struct row row)
{
    if (keeps_sealed_defaults(row, check->key))
        return NULL;
    struct cell *carrier = NULL;
    for (size_t i = 0; i < check->key->column_count; i++) {
        struct cell *cell = row_find(row, check->key->columns[i]);
        if (!cell)
            return NULL;
        prepare(check->text, cell);
        if (cell->value.is_null && check->key != check->write->relation->through)
            return NULL;
        if (!cell->is_current && (!carrier || (carrier->copy && !cell->copy)))
            carrier = cell;
    }
    return takes_proposed_key(check, row) ? NULL : carrier;
}

static bool reads_columns(const struct key_check *check, struct row row)
{
    for (size_t i = 0; i < check->key->column_count; i++) {
        if (row_find(row, check->key->columns[i])->value.reads.count)
            return true;
    }
    return false;
}

static const char *test_of_row(struct key_check *check, struct row row)
{
    const char **values =
        arena_alloc(check->analysis->arena, check->key->column_count, sizeof *values);
    for (size_t i = 0; i < check->key->column_count; i++) {
        const struct cell *cell = row_find(row, check->key->columns[i]);
        values[i] = as_stored(check, cell->copy, cell->column, i);
    }
    return parents_test(parents_for(check), values);
}

/* The check inside the statement would fail too, but could not say why. */
static void refuse_sealed_literal(const struct key_check *check, const struct cell *cell)
{
    if (key_is_sealed(check->key) && check->key->column_count == 1 && !check->rows.updates &&
        !cell->sql && cell->range.end == cell->range.first + 1 && !cell->value.is_parameter &&
        !cell->value.reads.count)
        refusal_hint(
            refuse(check->text, token_offset(check->text, cell->range.first), "23503",
                   "not-accepted",
                   "column \"%s\" points into a table that is out of reach, so it can only "
                   "be NULL or unchanged",
                   cell->column->name),
            "The operator can name its foreign key under the table's `accept` in the "
            "policy. `rowfence check` shows how.");
}

/* One test, carried by the first row, covers all the rows whose values can be copied. */
static void check_key(struct key_check *check)
{
    struct analysis *analysis = check->analysis;
    struct buf copied = {0};
    struct cell *first_carrier = NULL;
    for (size_t i = 0; i < check->rows.count && !analysis->refused; i++) {
        struct row row = check->rows.items[i];
        struct cell *carrier = carrier_of(check, row);
        if (!carrier)
            continue;
        refuse_sealed_literal(check, carrier);
        const char *copies = copies_of(check, row, check->key->columns);
        if (!copies || reads_columns(check, row)) {
            check_once(check, row, carrier);
            continue;
        }
        add_copies(check, &copied, copies);
        first_carrier = first_carrier ? first_carrier : carrier;
    }
    const char *query = sql_take(analysis, &copied);
    if (!first_carrier)
        return;
    const char *test = check->rows.count > 1 || check->rows.source
                           ? parents_test_all(parents_for(check), query)
                           : test_of_row(check, check->rows.items[0]);
    /* The test has given a parameter its type. */
    if (!first_carrier->value.is_parameter)
        cell_give_type(analysis, first_carrier);
    cell_surround(analysis, first_carrier, sql_printf(analysis, "CASE WHEN %s THEN ", test),
                  otherwise_fail(check));
}

/* Storing a number or a string in a regclass column would look up any object's name. */
static void check_naming_columns(const struct text *text, struct row row)
{
    for (size_t i = 0; i < row.count; i++) {
        const struct cell *cell = &row.items[i];
        if (!cell->is_default && !cell->is_current && !cell->value.is_null &&
            cell->value.type != cell->column->type &&
            catalog_type_names_objects(text->analysis->catalog, cell->column->type))
            refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "object-name",
                                "column \"%s\" takes only a value of its own type",
                                cell->column->name),
                         "Give it in VALUES or SET, cast to %s.", cell->column->type_sql);
    }
}

/*
 * To place a numrange, GiST subtracts its bounds from those of other rows and makes a float of the
 * result. For [0,1e400) the error quotes that difference, and with it another tenant's number. No
 * two numbers with fewer than 255 digits on each side of the point have such a difference.
 */
static void check_number_length(struct text *text, struct cell *cell, const char *each_row)
{
    struct analysis *analysis = text->analysis;
    const char *alias = text_new_name(text, 'k');
    const char *message = sql_printf(
        analysis, "a number of 255 digits is too long for the index on %s", cell->column->name);
    bool is_volatile = each_row && value_has(&cell->value, TRAIT_VOLATILE);
    cell_give_type(analysis, cell);
    cell_surround(analysis, cell,
                  sql_printf(analysis,
                             "(SELECT CASE WHEN pg_catalog.textregexeq(pg_catalog.concat(%s.value) "
                             "COLLATE pg_catalog.\"C\", '[0-9]{255}') IS FALSE THEN %s.value WHEN "
                             "pg_catalog.concat(%s)::boolean THEN NULL END FROM (SELECT ",
                             alias, alias, sql_literal(analysis, message)),
                  sql_printf(analysis, " AS value%s OFFSET 0) AS %s)",
                             is_volatile
                                 ? sql_printf(analysis, " WHERE (%s IS NULL) IS NOT NULL", each_row)
                                 : "",
                             alias));
}

static void check_number_lengths(const struct write *write, struct row row, const char *each_row)
{
    for (size_t i = 0; i < row.count; i++) {
        struct cell *cell = &row.items[i];
        if (keys_bound_numbers(&write->keys, cell->column) && !cell->is_default &&
            !cell->is_current && !cell->value.is_null)
            check_number_length(write->level->text, cell, each_row);
    }
}

void checks_apply(struct write *write, struct rows rows)
{
    struct text *text = write->level->text;
    for (size_t i = 0; i < rows.count; i++) {
        check_naming_columns(text, rows.items[i]);
        struct cell *cell = row_find(rows.items[i], write->relation->tenant_column);
        if (cell && !cell->is_current)
            check_tenant(write, cell);
    }
    for (size_t i = 0; i < write->keys.checked.count; i++)
        check_key(&(struct key_check){.write = write,
                                      .rows = rows,
                                      .key = write->keys.checked.items[i],
                                      .text = text,
                                      .analysis = text->analysis});
    for (size_t i = 0; i < rows.count; i++)
        check_number_lengths(write, rows.items[i], rows.each_row);
}
