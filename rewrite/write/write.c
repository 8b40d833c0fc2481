/*
 * Guarantees that the checks see each row whole, as it will be stored: with the defaults that an
 * INSERT omits, and the columns that an UPDATE leaves alone. It assumes that analysis has listed
 * every store. Checking only the assigned values would miss the other half of a key (a, b) in
 *
 *     UPDATE t SET a = 3
 */
#include "rewrite/write/write.h"

#include "rewrite/model/facts.h"
#include "rewrite/model/filter.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"
#include "rewrite/write/arbiters.h"
#include "rewrite/write/checks.h"
#include "rewrite/write/effects.h"
#include "rewrite/write/keys.h"

enum {
    LONG_VALUES_ROWS = 100
};

static bool has_checked_column(const struct write *write, struct row row, bool from_set)
{
    for (size_t i = 0; i < row.count; i++) {
        if ((!from_set || row.items[i].gives_set) && keys_cover_column(write, row.items[i].column))
            return true;
    }
    return false;
}

/* A column that another part of the SET list assigns has no current value to go by. */
static void add_current_value(const struct write *write, const struct store *store,
                              const struct foreign_key *key, const char *name)
{
    struct analysis *analysis = write->analysis;
    const struct column *column = relation_column(write->relation, name);
    for (size_t i = 0; i < store->name_count; i++) {
        if (relation_column(write->relation, store->names[i]->res_target->name) == column)
            REFUSE_UNCHECKED(
                write->text, NO_POSITION, "Put them all in one SET (a, b) = (SELECT ...).",
                "the columns of foreign key \"%s\" must be assigned together", key->name);
    }
    struct assigned_value current = {column, .is_current = true};
    current.value = (struct value){.type = column->type, .reads = set_of(analysis, write->target)};
    current.sql =
        sql_printf(analysis, "%s.%s", filter_item_name(write->target), sql_name(analysis, name));
    LIST_ADD(analysis->arena, store->checked.items[0], current);
}

/* Adds the rest of each key that is assigned in part. */
static void complete_keys(const struct write *write, const struct store *store)
{
    const struct row given = store->checked.items[0];
    for (size_t i = 0; i < write->checked_keys.count; i++) {
        const struct foreign_key *key = write->checked_keys.items[i];
        bool touched = false;
        for (size_t n = 0; n < key->column_count; n++)
            touched |= row_find(given, key->columns[n]) != NULL;
        for (size_t n = 0; touched && n < key->column_count; n++) {
            if (!row_find(store->checked.items[0], key->columns[n]))
                add_current_value(write, store, key, key->columns[n]->name);
        }
    }
}

static void check_set_list(const struct write *write, const struct store *store)
{
    struct text *text = write->text;
    /* A generated column changes with whatever it is computed from, unseen. */
    for (size_t i = 0; i < write->relation->column_count; i++) {
        const struct column *column = &write->relation->columns[i];
        if (column->generated && keys_cover_column(write, column))
            refuse(text, token_offset(text, store->range.first), SQLSTATE_NOT_SUPPORTED,
                   "unchecked-value",
                   "column \"%s\" decides whose row this is, and cannot be checked because it is "
                   "generated",
                   column->name);
    }
    for (size_t i = 0; i < store->name_count; i++) {
        const PgQuery__ResTarget *target = store->names[i]->res_target;
        const struct column *column = relation_column(write->relation, target->name);
        effects_check(write, EVENT_UPDATE, column);
        if (keys_have_column(write->heirs_keys, column))
            REFUSE_UNCHECKED(text, target->location,
                             "Update that child by its own name, and this table with ONLY.",
                             "column \"%s\" is part of a key that only an inheritance child has",
                             target->name);
    }
}

/* The server reports a column that is assigned twice, so a key is tested only on the first. */
static void complete_update(const struct write *write, struct store *store)
{
    if (store->source == SOURCE_VALUES) {
        check_set_list(write, store);
        store->checked = store->values;
    } else if (has_checked_column(write, store->columns, false)) {
        if (store->source == SOURCE_OPAQUE)
            REFUSE_UNCHECKED(write->text, token_offset(write->text, store->range.first),
                             "Write ROW() with one value for each column, or a sub-SELECT.",
                             "the values of this row cannot be checked");
        store->is_checked_as_query = true;
        LIST_ADD(write->analysis->arena, store->checked, store->columns);
    }
    if (store->checked.count)
        complete_keys(write, store);
}

/* With OVERRIDING USER VALUE the server would throw a checked value away and draw another. */
static void check_overriding(const struct write *write, const struct store *store)
{
    const struct relation *relation = write->relation;
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i].identity && keys_cover_column(write, &relation->columns[i]))
            refuse(write->text, token_offset(write->text, store->range.first - 3),
                   SQLSTATE_NOT_ALLOWED, "unchecked-value",
                   "OVERRIDING USER VALUE would replace \"%s\", which decides whose row this is",
                   relation->columns[i].name);
    }
}

/* A query cannot say DEFAULT, so a generated column that has only that is left out. */
static struct row row_for_query(const struct write *write, struct store *store)
{
    for (size_t i = 0; store->values.count && i < store->columns.count; i++) {
        struct assigned_value *column = &store->columns.items[i];
        column->was_default = true;
        for (size_t n = 0; n < store->values.count; n++)
            column->was_default &= store->values.items[n].items[i].is_default;
        if (column->was_default && column->column->generated && !write->arbiters.count)
            REFUSE_UNCHECKED(write->text,
                             token_offset(write->text, store->values.items[0].items[i].range.first),
                             "Leave that column out.",
                             "DEFAULT for a generated column is not supported beside a set");
    }
    store->proposed = store->columns;
    arbiters_add_defaults(write, &store->proposed);
    struct row row = {0};
    for (size_t i = 0; i < store->proposed.count; i++) {
        if (!store->proposed.items[i].column->generated || !store->proposed.items[i].was_default)
            LIST_ADD(write->analysis->arena, row, store->proposed.items[i]);
    }
    return row;
}

/*
 * A long VALUES list is checked as a query, with one check for all rows. A query finds one type for
 * each column, where INSERT converts each value by itself, so the types must already agree.
 */
static bool is_long_and_uniform(const struct write *write, const struct store *store)
{
    const struct catalog *catalog = write->analysis->catalog;
    bool holds = store->values.count >= LONG_VALUES_ROWS;
    for (size_t i = 0; holds && i < store->columns.count; i++) {
        const struct type *own = catalog_base_entry(catalog, store->columns.items[i].column->type);
        const struct type *given = NULL;
        for (size_t n = 0; holds && n < store->values.count; n++) {
            const struct assigned_value *assigned = &store->values.items[n].items[i];
            holds = !assigned->is_default && !assigned->is_partial;
            if (assigned->value.type == TYPE_UNKNOWN)
                continue;
            given = given ? given : catalog_type_by_id(catalog, assigned->value.type);
            holds = holds && own && given && given->id == assigned->value.type &&
                    given->category == own->category;
        }
    }
    return holds;
}

static void complete_insert(const struct write *write, struct store *store)
{
    effects_check(write, EVENT_INSERT, NULL);
    if (store->overriding == PG_QUERY__OVERRIDING_KIND__OVERRIDING_USER_VALUE)
        check_overriding(write, store);
    /* No check can go around the set in VALUES (unnest($1)), and DO NOTHING needs whole rows. */
    store->is_checked_as_query = store->source == SOURCE_QUERY || write->arbiters.count ||
                                 is_long_and_uniform(write, store) ||
                                 (write->inserts && store->values.count == 1 &&
                                  has_checked_column(write, store->values.items[0], true));
    if (store->is_checked_as_query)
        LIST_ADD(write->analysis->arena, store->checked, row_for_query(write, store));
    else
        store->checked = store->values;
    for (size_t i = 0; i < store->checked.count; i++)
        checks_add_omitted(write, &store->checked.items[i]);
}

/* What would get a cursor's row ahead of the check in emit/writes.c, or leave that no place. */
static const char *obstacle_to_cursor(const struct write *write)
{
    const struct relation *table = write->relation;
    for (size_t i = 0; i < table->rules.count; i++) {
        if (table->rules.items[i].event == (write->deletes ? EVENT_DELETE : EVENT_UPDATE))
            return "a rule";
    }
    if (write->deletes)
        return relation_shows_deleted_rows(table) ? "a BEFORE DELETE trigger" : NULL;
    if (write->stores.count != 1)
        return "several columns set from a subquery or a star";
    struct row row = write->stores.items[0].values.items[0];
    bool has_value = false;
    for (size_t i = 0; i < row.count; i++) {
        if (row.items[i].is_partial)
            return "an assignment to an element or a field";
        has_value |= !row.items[i].is_default;
    }
    return has_value ? NULL : "only DEFAULT values";
}

static void decide(struct write *write)
{
    const char *obstacle = write->is_positioned ? obstacle_to_cursor(write) : NULL;
    if (obstacle)
        REFUSE_UNCHECKED(write->text, NO_POSITION, "Name the row by its key.",
                         "WHERE CURRENT OF on \"%s\" is not supported with %s",
                         write->relation->name, obstacle);
    keys_choose(write);
    arbiters_choose(write);
    if (write->deletes)
        effects_check(write, EVENT_DELETE, NULL);
    for (size_t i = 0; i < write->stores.count; i++) {
        struct store *store = &write->stores.items[i];
        if (store->updates)
            complete_update(write, store);
        else
            complete_insert(write, store);
        checks_choose(write, store);
    }
}

void writes_decide(struct text *text)
{
    LIST_OF(struct write *) earlier = {0};
    if (text->analysis->view_writes.count)
        return; /* the statement will be analysed again, as one on tables */
    for (size_t i = 0; i < text->facts.count && !text->analysis->refused; i++) {
        if (text->facts.items[i].kind != FACT_WRITE)
            continue;
        struct write *write = text->facts.items[i].write;
        write->earlier.items = earlier.items;
        write->earlier.count = earlier.count;
        decide(write);
        for (size_t n = 0; n < earlier.count && !text->analysis->refused; n++)
            checks_add_later_parents(earlier.items[n], write);
        if (write->level->defines && !write->returning.open)
            LIST_ADD(text->analysis->arena, earlier, write);
    }
}
