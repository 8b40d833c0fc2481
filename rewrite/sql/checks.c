#include "rewrite/sql/checks.h"

#include <string.h>

#include "rewrite/sql/edits.h"
#include "rewrite/sql/filter.h"
#include "rewrite/sql/layout.h"

const char *checks_failure(struct job *job, const char *marker, const char *table, const char *name)
{
    const char *text =
        job_printf(job, "%s%zu:%s%zu:%s", marker, strlen(table), table, strlen(name), name);
    /* concat() is only stable, so the planner does not fold the cast and fail ahead of time. */
    return job_printf(job, "pg_catalog.concat(%s)::boolean", sql_literal(job, text));
}

static bool same_column(const struct column *left, const struct column *right)
{
    return left && right && strcmp(left->name, right->name) == 0;
}

/* A key that pairs the two tenant columns keeps to one tenant by itself. */
static bool needs_check(const struct relation *relation, const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (!relation_column(relation, key->columns[i]->name) ||
            (same_column(key->columns[i], relation->tenant_column) &&
             key->parent_columns[i] == key->parent->tenant_column))
            return false;
    }
    return filter_applies(key->parent);
}

static bool same_key(const struct foreign_key *left, const struct foreign_key *right)
{
    bool same = left->parent == right->parent && left->column_count == right->column_count;
    for (size_t i = 0; same && i < left->column_count; i++)
        same = same_column(left->columns[i], right->columns[i]) &&
               left->parent_columns[i] == right->parent_columns[i];
    return same;
}

static void add_key(struct job *job, struct key_list *keys, const struct foreign_key *key)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (same_key(keys->items[i], key))
            return;
    }
    LIST_ADD(job->arena, *keys, key);
}

/* A write to a table can land in any table below it, which may have keys of its own. */
static void collect_keys(struct job *job, const struct relation *top,
                         const struct relation *relation, struct key_list *keys)
{
    for (size_t i = 0; i < relation->key_count; i++) {
        if (needs_check(top, &relation->keys[i]))
            add_key(job, keys, &relation->keys[i]);
    }
    for (size_t i = 0; i < relation->children.count; i++)
        collect_keys(job, top, relation->children.items[i], keys);
}

struct key_list checks_keys(struct job *job, const struct relation *relation)
{
    struct key_list keys = {0};
    const struct foreign_key *through = relation->through;
    if (through)
        LIST_ADD(job->arena, keys, through);
    collect_keys(job, relation, relation, &keys);
    return keys;
}

bool checks_cover_column(struct job *job, const struct relation *relation,
                         const struct column *column)
{
    struct key_list keys = checks_keys(job, relation);
    for (size_t i = 0; i < keys.count; i++) {
        for (size_t n = 0; n < keys.items[i]->column_count; n++) {
            if (same_column(keys.items[i]->columns[n], column))
                return true;
        }
    }
    return same_column(relation->tenant_column, column) ||
           (column && !column->generated && catalog_type_names_objects(job->catalog, column->type));
}

static bool lands_in(const struct relation *written, const struct relation *parent)
{
    for (size_t i = 0; written != parent && i < written->parents.count; i++) {
        if (parent->kind == 'p' && lands_in(written->parents.items[i], parent))
            return true;
    }
    return written == parent;
}

static bool may_point_to_own_rows(const struct write *write, const struct foreign_key *key)
{
    return write->stores_every_row && lands_in(write->relation, key->parent);
}

bool checks_need_own_rows(const struct write *write)
{
    struct key_list keys = checks_keys(write->level->text->job, write->relation);
    for (size_t i = 0; i < keys.count; i++) {
        if (may_point_to_own_rows(write, keys.items[i]))
            return true;
    }
    return false;
}

struct cell *row_find(struct row row, const struct column *column)
{
    for (size_t i = 0; i < row.count; i++) {
        if (same_column(row.items[i].column, column))
            return &row.items[i];
    }
    return NULL;
}

static void add_default(struct job *job, struct row *row, const struct column *column)
{
    if (!row_find(*row, column))
        LIST_ADD(job->arena, *row, (struct cell){.column = column, .is_default = true});
}

void checks_add_omitted(const struct write *write, struct row *row)
{
    struct job *job = write->level->text->job;
    const struct relation *relation = write->relation;
    if (relation->tenant_column)
        add_default(job, row, relation->tenant_column);
    struct key_list keys = checks_keys(job, relation);
    for (size_t i = 0; i < keys.count; i++) {
        for (size_t n = 0; n < keys.items[i]->column_count; n++) {
            const struct column *column =
                relation_column(relation, keys.items[i]->columns[n]->name);
            /* Left out, any other is null, and its key then points nowhere. */
            if (column->default_sql || (keys.items[i] == relation->through && !column->not_null))
                add_default(job, row, column);
        }
    }
}

static void surround(struct job *job, struct cell *cell, const char *before, const char *after)
{
    cell->before = job_printf(job, "%s%s", before, cell->before ? cell->before : "");
    cell->after = job_printf(job, "%s%s", cell->after ? cell->after : "", after);
    cell->value.type = cell->column->type;
}

const char *cell_sql(struct job *job, const struct cell *cell)
{
    const char *sql = cell->sql ? cell->sql : "DEFAULT";
    return cell->before ? job_printf(job, "%s%s%s", cell->before, sql, cell->after) : sql;
}

void cell_edit(struct text *text, const struct cell *cell)
{
    if (cell->sql)
        edit_replace(text, cell->range, cell_sql(text->job, cell));
    else if (cell->before)
        edit_wrap(text, cell->range, cell->before, cell->after);
}

static void refuse_cell(const struct write *write, const struct cell *cell, const char *why,
                        const char *hint)
{
    struct text *text = write->level->text;
    refusal_hint(refuse(text, cell->range.end ? token_offset(text, cell->range.first) : NO_POSITION,
                        SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                        "column \"%s\" decides whose row this is, and %s", cell->column->name, why),
                 "%s", hint);
}

/* Readies a cell of a checked column: spells out DEFAULT, and copies what can be evaluated twice.
 */
static void prepare(const struct write *write, struct cell *cell)
{
    struct text *text = write->level->text;
    const struct column *column = cell->column;
    if (cell->is_partial || column->generated)
        refuse_cell(write, cell, "cannot be checked when it is generated or assigned in part",
                    "Assign the whole column.");
    if (cell->is_default) {
        cell->is_default = false;
        cell->sql =
            job_printf(text->job, "(%s)", column->default_sql ? column->default_sql : "NULL");
        cell->value = (struct value){.type = TYPE_UNKNOWN, .is_null = !column->default_sql};
        /* Only a constant has no parentheses in it. */
        if (column->default_sql && strchr(column->default_sql, '('))
            cell->value.traits = TRAIT_VOLATILE;
    }
    if (!cell->copy && !cell->before && value_is_repeatable(&cell->value))
        cell->copy = cell->sql ? cell->sql : sql_copy(text, cell->range);
}

/* The given value is evaluated once and compared; what is stored is the tenant's own literal. */
static void check_tenant(const struct write *write, struct cell *cell)
{
    struct job *job = write->level->text->job;
    const struct relation *relation = write->relation;
    const char *tenant = sql_tenants(job, relation);
    bool was_default = cell->is_default;
    prepare(write, cell);
    if (was_default)
        cell->sql = tenant;
    else
        surround(job, cell, "CASE WHEN CAST(",
                 job_printf(
                     job, " AS %s) %s %s THEN %s WHEN %s THEN NULL END",
                     cell->column->bare_type_sql, filter_equals(job, cell->column), tenant, tenant,
                     checks_failure(job, MARKER_OTHER_TENANT, relation->name, cell->column->name)));
    cell->copy = tenant;
    cell->value = (struct value){.type = cell->column->type};
}

struct key_check {
    const struct write *write;
    struct rows rows;
    const struct foreign_key *key;
    struct text *text;
    struct job *job;
};

/* `alias.a = x AND alias.b = y`, for the key's columns under the given names. */
static void add_matches(const struct key_check *check, struct buf *sql, const char *alias,
                        const char *const *names, const char *const *values)
{
    for (size_t i = 0; i < check->key->column_count; i++)
        buf_printf(sql, "%s%s.%s %s %s", i ? " AND " : "", alias, sql_name(check->job, names[i]),
                   filter_equals(check->job, check->key->parent_columns[i]), values[i]);
}

static const char **new_texts(const struct key_check *check)
{
    return arena_alloc(check->job->arena, check->key->column_count, sizeof(const char *));
}

static bool statement_modifies(const struct text *text, const struct relation *relation)
{
    for (size_t i = 0; i < text->modified_tables.count; i++) {
        if (strcmp(text->modified_tables.items[i], relation->name) == 0)
            return true;
    }
    return false;
}

/*
 * The lock is the one that the constraint takes anyway. Without it the parent could be deleted and
 * its key taken by another tenant before the constraint looks. A row that this same statement has
 * changed cannot be locked, so there the lock is left out.
 */
static void add_stored_parent(const struct key_check *check, struct buf *sql,
                              const char *const *values)
{
    const struct foreign_key *key = check->key;
    const char *alias = text_new_name(check->text, 'p');
    const char **names = new_texts(check);
    for (size_t i = 0; i < key->column_count; i++)
        names[i] = key->parent_columns[i]->name;
    struct buf query = {0};
    buf_printf(&query, "SELECT FROM %s %s WHERE ", filter_parent_name(check->job, key), alias);
    add_matches(check, &query, alias, names, values);
    buf_printf(&query, " AND %s", filter_for_alias(check->text, key->parent, alias));
    const char *select = job_take(check->job, &query);
    buf_printf(sql, "EXISTS (%s FOR KEY SHARE)", select);
    if (statement_modifies(check->text, key->parent))
        buf_printf(sql, " OR EXISTS (%s)", select);
}

static void add_other_parents(const struct key_check *check, struct buf *sql, const char *from,
                              const char *const *names, const char *const *values)
{
    const char *alias = text_new_name(check->text, 'n');
    buf_printf(sql, " OR EXISTS (SELECT FROM %s AS %s", from, alias);
    if (from[0] == '(') {
        for (size_t i = 0; i < check->key->column_count; i++)
            buf_printf(sql, "%s%s", i ? ", " : " (", names[i]);
        buf_add_text(sql, ")");
    }
    buf_add_text(sql, " WHERE ");
    add_matches(check, sql, alias, names, values);
    buf_add_text(sql, ")");
}

/* The name under which a writing WITH query returns one of its table's columns, or NULL. */
static const char *returned_as(const struct cte *cte, const struct column *column)
{
    for (size_t i = 0; i < cte->columns.count; i++) {
        const struct output *output = &cte->columns.items[i];
        if (output->value.item == cte->written && same_column(output->value.column, column) &&
            outputs_find(cte->columns, output->name))
            return output->name;
    }
    return NULL;
}

/* A row that the same statement inserted is visible only through its RETURNING. */
static void add_returned_parents(const struct key_check *check, struct buf *sql,
                                 const char *const *values)
{
    for (const struct level *level = check->write->level; level; level = level->parent) {
        for (size_t i = 0; i < level->visible_cte_count; i++) {
            struct cte *cte = &level->ctes[i];
            if (!cte->written || !lands_in(cte->written->relation, check->key->parent) ||
                level_find_cte(check->write->level, cte->node->ctename) != cte)
                continue;
            with_ensure_returning(cte);
            const char **names = new_texts(check);
            bool complete = !cte->columns.open;
            for (size_t n = 0; n < check->key->column_count; n++) {
                names[n] = returned_as(cte, check->key->parent_columns[n]);
                complete &= names[n] != NULL;
            }
            if (complete)
                add_other_parents(check, sql, sql_name(check->job, cte->node->ctename), names,
                                  values);
        }
    }
}

/* `(CAST(a AS int), CAST(b AS text))`, as the columns will store them; NULL if not all are copies.
 */
static const char *tuple_of(const struct key_check *check, struct row row,
                            const struct column *const *columns)
{
    AUTO_BUF struct buf tuple = {0};
    for (size_t i = 0; i < check->key->column_count; i++) {
        struct cell *cell = row_find(row, columns[i]);
        if (!cell || cell->is_default || cell->is_partial)
            return NULL;
        prepare(check->write, cell);
        if (!cell->copy)
            return NULL;
        buf_printf(&tuple, "%sCAST(%s AS %s)", i ? ", " : "", cell->copy, cell->column->type_sql);
    }
    return job_take(check->job, &tuple);
}

static const char **numbered_names(const struct key_check *check, const char *alias)
{
    const char **names = new_texts(check);
    for (size_t i = 0; i < check->key->column_count; i++)
        names[i] = alias ? job_printf(check->job, "%s.column%zu", alias, i + 1)
                         : job_printf(check->job, "column%zu", i + 1);
    return names;
}

/* If one of these keys is already another tenant's, the unique violation undoes the statement. */
static void add_own_rows(const struct key_check *check, struct buf *sql, const char *const *values)
{
    struct buf list = {0};
    for (size_t i = 0; i < check->rows.count; i++) {
        const char *tuple = tuple_of(check, check->rows.items[i], check->key->parent_columns);
        if (tuple && check->rows.source)
            buf_printf(&list, "(SELECT %s FROM %s", tuple, check->rows.source);
        else if (tuple)
            buf_printf(&list, "%s(%s)", list.length ? ", " : "(VALUES ", tuple);
    }
    const char *rows = job_take(check->job, &list);
    if (*rows)
        add_other_parents(check, sql, job_printf(check->job, "%s)", rows),
                          numbered_names(check, NULL), values);
}

/* True when these values may be stored. They must be names of our own, or read no column. */
static const char *key_test(const struct key_check *check, const char *const *values)
{
    const struct foreign_key *key = check->key;
    struct buf sql = {0};
    /* A null in the owning key would leave the row to no one, unless NOT NULL then rejects it. */
    for (size_t i = 0; i < key->column_count; i++) {
        if (key != check->write->relation->through || key->columns[i]->not_null)
            buf_printf(&sql, "%s IS NULL OR ", values[i]);
    }
    add_stored_parent(check, &sql, values);
    add_returned_parents(check, &sql, values);
    if (may_point_to_own_rows(check->write, key))
        add_own_rows(check, &sql, values);
    return job_take(check->job, &sql);
}

static const char *key_failure(const struct key_check *check)
{
    return checks_failure(check->job, MARKER_FOREIGN_KEY, check->write->relation->name,
                          check->key->name);
}

/* For a value that could differ the second time: it is computed in a subquery, and tested there. */
static void check_once(const struct key_check *check, struct cell *cell)
{
    struct job *job = check->job;
    const char *alias = text_new_name(check->text, 'k');
    const char *const *values = numbered_names(check, alias);
    /* Tied to the row, or the server would compute it once for the whole statement. */
    const char *tie = check->rows.each_row
                          ? job_printf(job, " WHERE (%s IS NULL) IS NOT NULL", check->rows.each_row)
                          : "";
    surround(job, cell,
             job_printf(job,
                        "(SELECT CASE WHEN %s THEN %s WHEN %s THEN NULL END FROM (SELECT CAST(",
                        key_test(check, values), values[0], key_failure(check)),
             job_printf(job, " AS %s)%s OFFSET 0) AS %s (column1))", cell->column->type_sql, tie,
                        alias));
}

/* The cell that carries a row's check, or NULL when the key needs none in this row. */
static struct cell *carrier_of(const struct key_check *check, struct row row)
{
    struct cell *carrier = NULL;
    size_t count = check->key->column_count;
    bool is_owning_key = check->key == check->write->relation->through;
    for (size_t i = 0; i < count; i++) {
        struct cell *cell = row_find(row, check->key->columns[i]);
        if (!cell)
            return NULL;
        prepare(check->write, cell);
        if (cell->value.is_null && !is_owning_key)
            return NULL;
        if (!carrier && !cell->is_current)
            carrier = cell;
    }
    return carrier;
}

static bool reads_columns(const struct key_check *check, struct row row)
{
    for (size_t i = 0; i < check->key->column_count; i++) {
        if (row_find(row, check->key->columns[i])->value.reads.count)
            return true;
    }
    return false;
}

/* A copy of the client's value must not stand where a parent's column could capture its names. */
static const char *test_of_rows(const struct key_check *check, const char *tuples, size_t count,
                                struct row first)
{
    if (count == 1 && !reads_columns(check, first)) {
        const char **values = new_texts(check);
        for (size_t i = 0; i < check->key->column_count; i++) {
            const struct cell *cell = row_find(first, check->key->columns[i]);
            values[i] =
                job_printf(check->job, "CAST(%s AS %s)", cell->copy, cell->column->type_sql);
        }
        return key_test(check, values);
    }
    const char *alias = text_new_name(check->text, 'k');
    return job_printf(check->job,
                      "NOT EXISTS (SELECT FROM (VALUES %s) AS %s WHERE (%s) IS NOT TRUE)", tuples,
                      alias, key_test(check, numbered_names(check, alias)));
}

/* One test, carried by the first row, covers all the rows whose values can be copied. */
static void check_key(const struct key_check *check)
{
    struct buf tuples = {0};
    struct cell *first_carrier = NULL;
    struct row first_row = {0};
    size_t count = 0;
    for (size_t i = 0; i < check->rows.count && !check->job->refused; i++) {
        struct row row = check->rows.items[i];
        struct cell *carrier = carrier_of(check, row);
        const char *tuple = carrier ? tuple_of(check, row, check->key->columns) : NULL;
        if (tuple) {
            buf_printf(&tuples, "%s(%s)", count ? ", " : "", tuple);
            first_carrier = count ? first_carrier : carrier;
            first_row = count++ ? first_row : row;
        } else if (carrier && check->key->column_count == 1) {
            check_once(check, carrier);
        } else if (carrier) {
            refuse_cell(check->write, carrier,
                        "its key has several columns, which cannot be checked when one comes from "
                        "a subquery or a volatile function",
                        "Compute the values in INSERT ... SELECT, in UPDATE's FROM, or in SET (a, "
                        "b) = (SELECT ...).");
        }
    }
    const char *list = job_take(check->job, &tuples);
    if (!first_carrier)
        return;
    const char *test = test_of_rows(check, list, count, first_row);
    /* The test has given a parameter its type, but CASE would make an untyped literal text. */
    if (first_carrier->value.type == TYPE_UNKNOWN && !first_carrier->value.is_parameter)
        surround(check->job, first_carrier, "CAST(",
                 job_printf(check->job, " AS %s)", first_carrier->column->bare_type_sql));
    surround(check->job, first_carrier, job_printf(check->job, "CASE WHEN %s THEN ", test),
             job_printf(check->job, " WHEN %s THEN NULL END", key_failure(check)));
}

/* Storing a number or a string in a regclass column would look up any object's name. */
static void check_naming_columns(const struct text *text, struct row row)
{
    for (size_t i = 0; i < row.count; i++) {
        const struct cell *cell = &row.items[i];
        if (cell->column && !cell->is_default && !cell->is_current && !cell->value.is_null &&
            cell->value.type != cell->column->type &&
            catalog_type_names_objects(text->job->catalog, cell->column->type))
            refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "object-name",
                                "column \"%s\" takes only a value of its own type",
                                cell->column->name),
                         "Give it in VALUES or SET, cast to %s.", cell->column->type_sql);
    }
}

void checks_apply(const struct write *write, struct rows rows)
{
    struct text *text = write->level->text;
    for (size_t i = 0; i < rows.count; i++) {
        check_naming_columns(text, rows.items[i]);
        struct cell *cell = row_find(rows.items[i], write->relation->tenant_column);
        if (cell && !cell->is_current)
            check_tenant(write, cell);
    }
    struct key_list keys = checks_keys(text->job, write->relation);
    for (size_t i = 0; i < keys.count; i++)
        check_key(&(struct key_check){write, rows, keys.items[i], text, text->job});
}
