/*
 * Guarantees that each stored value which decides whose a row is, or what it points to, gets a
 * check or is refused. A default is such a value too. It assumes that analysis has marked every
 * expression which could differ on a second evaluation, since a test of a copy would not hold for
 *
 *     INSERT INTO orders (customer_id) VALUES (CASE WHEN random() < 0.5 THEN 1 ELSE 3 END)
 */
#include "rewrite/write/checks.h"

#include <assert.h>
#include <string.h>

#include "policy/key_safety.h"
#include "rewrite/text/layout.h"
#include "rewrite/text/sql.h"
#include "rewrite/write/arbiters.h"
#include "rewrite/write/keys.h"

static void add_default(struct analysis *analysis, struct row *row, const struct column *column)
{
    if (!row_find(*row, column))
        LIST_ADD(analysis->arena, *row,
                 (struct assigned_value){.column = column, .sql = "DEFAULT", .is_default = true});
}

/* Such a key points nowhere. A null in the owning key needs a check, unless NOT NULL rejects it. */
static bool is_left_null(const struct relation *relation, struct row row,
                         const struct foreign_key *key)
{
    for (size_t i = 0; key->role != KEY_CONDITIONS && i < key->column_count; i++) {
        const struct column *column = relation_column(relation, key->columns[i]->name);
        if (!row_find(row, column) && !column->default_sql &&
            (key != ownership_parent_key(relation) || column->not_null))
            return true;
    }
    return false;
}

/* The defaults of a sealed key are the schema's choice, not the tenant's. */
static bool keeps_sealed_defaults(struct row row, const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct assigned_value *assigned = row_find(row, key->columns[i]);
        if (assigned && !assigned->is_default && !assigned->was_default)
            return false;
    }
    return key_is_sealed(key);
}

void checks_add_omitted(const struct write *write, struct row *row)
{
    struct analysis *analysis = write->analysis;
    const struct relation *relation = write->relation;
    const struct column *tenant = ownership_tenant_column(relation);
    if (tenant)
        add_default(analysis, row, tenant);
    for (size_t i = 0; i < write->checked_keys.count; i++) {
        const struct foreign_key *key = write->checked_keys.items[i];
        if (is_left_null(relation, *row, key) ||
            (key->column_count == 1 && keeps_sealed_defaults(*row, key)))
            continue;
        for (size_t n = 0; n < key->column_count; n++)
            add_default(analysis, row, relation_column(relation, key->columns[n]->name));
    }
}

static void refuse_value(const struct text *text, const struct assigned_value *assigned,
                         const char *why, const char *hint)
{
    REFUSE_UNCHECKED(
        text, assigned->range.end ? token_offset(text, assigned->range.first) : NO_POSITION, hint,
        "column \"%s\" decides whose row this is, and %s", assigned->column->name, why);
}

/* A check needs the whole value as an expression, so DEFAULT is spelled out. */
static void prepare(struct text *text, struct assigned_value *assigned)
{
    const struct column *column = assigned->column;
    if (assigned->is_partial || column->generated)
        refuse_value(text, assigned, "cannot be checked when it is generated or assigned in part",
                     "Assign the whole column.");
    if (assigned->is_default) {
        assigned->is_default = false;
        assigned->was_default = true;
        assigned->sql =
            sql_printf(text->analysis, "(%s)", column->default_sql ? column->default_sql : "NULL");
        assigned->value = (struct value){.type = TYPE_UNKNOWN, .is_null = !column->default_sql};
        /* Only a constant has no parentheses in it. */
        if (column->default_sql && strchr(column->default_sql, '('))
            assigned->value.traits = TRAIT_VOLATILE;
    }
}

/* The check casts the value, which would accept a string where storing it does not. */
static void check_tenant_type(const struct text *text, const struct assigned_value *assigned)
{
    const struct catalog *catalog = text->analysis->catalog;
    const struct type *from = catalog_base_entry(catalog, assigned->value.type);
    const struct type *to = catalog_base_entry(catalog, assigned->column->type);
    if (!from || !to || !strchr("SB", from->category) || to->category == 'S')
        return;
    const struct cast *cast = catalog_cast(catalog, from->id, to->id);
    if (!cast || cast->context == 'e')
        refusal_hint(refuse(text, token_offset(text, assigned->range.first), "42804", "syntax",
                            "column \"%s\" is of type %s but expression is of type %s",
                            assigned->column->name, assigned->column->bare_type_sql, from->name),
                     "You will need to rewrite or cast the expression.");
}

static void check_tenant(const struct write *write, struct assigned_value *assigned)
{
    assigned->must_be_tenant = !assigned->is_default;
    check_tenant_type(write->text, assigned);
    prepare(write->text, assigned);
    if (!assigned->must_be_tenant)
        assigned->sql = sql_tenants(write->analysis, write->relation);
    /* Either way, what is stored is the tenant's own literal. */
    assigned->value = (struct value){.type = assigned->column->type};
}

/*
 * New rows can be each other's parents if the key of each is the tenant's once the statement has
 * succeeded. The key's unique index sees to that for a row that is stored, and for one that updates
 * the row which holds its key.
 */
static bool counts_own_rows(const struct write *write, const struct foreign_key *key)
{
    if (!write->inserts || write->redraws_identities || write->may_intercept_rows ||
        key->has_period || key->role != KEY_POINTS || !keys_points_into(key, write->relation))
        return false;
    const PgQuery__OnConflictClause *conflict = write->conflict;
    for (size_t i = 0; conflict && i < key->column_count; i++) {
        if (!write->excluded || !conflict->infer || conflict->infer->where_clause ||
            !arbiters_name_column(conflict->infer, key->parent_columns[i]))
            return false;
    }
    return true;
}

/* In `SET a = excluded.a`, which has been checked on its way in. */
static bool takes_proposed_key(const struct write *write, const struct foreign_key *key,
                               struct row row)
{
    const struct item *excluded = write->excluded;
    for (size_t i = 0; excluded && i < key->column_count; i++) {
        const struct assigned_value *assigned = row_find(row, key->columns[i]);
        if (assigned->value.item != excluded ||
            assigned->value.output != outputs_find(excluded->columns, assigned->column->name))
            return false;
    }
    return excluded;
}

/* The value that carries a row's check, or NULL when the key needs none in this row. */
static struct assigned_value *carrier_of(const struct write *write, const struct foreign_key *key,
                                         struct row row)
{
    if (keeps_sealed_defaults(row, key))
        return NULL;
    struct assigned_value *carrier = NULL;
    for (size_t i = 0; i < key->column_count; i++) {
        struct assigned_value *assigned = row_find(row, key->columns[i]);
        if (!assigned)
            return NULL;
        prepare(write->text, assigned);
        if (assigned->value.is_null && key->role != KEY_CONDITIONS &&
            key != ownership_parent_key(write->relation))
            return NULL;
        if (!assigned->is_current &&
            (!carrier || (assigned_is_repeatable(carrier) && !assigned_is_repeatable(assigned))))
            carrier = assigned;
    }
    return takes_proposed_key(write, key, row) ? NULL : carrier;
}

/* The check inside the statement would fail too, but could not say why. */
static void refuse_sealed_literal(const struct text *text, const struct foreign_key *key,
                                  const struct assigned_value *assigned)
{
    if (key_is_sealed(key) && key->column_count == 1 && !assigned->sql &&
        assigned->range.end == assigned->range.first + 1 && !assigned->value.is_parameter &&
        !assigned->value.reads.count)
        refusal_hint(
            refuse(text, token_offset(text, assigned->range.first), "23503", "not-accepted",
                   "column \"%s\" points into a table that is out of reach, so it can only "
                   "be NULL or unchanged",
                   assigned->column->name),
            "The operator can name its foreign key under the table's `accept` in the "
            "policy. `rowfence check` shows how.");
}

/* Only the carrier is computed once. The planner may repeat a subquery's column at each use. */
static void allow_copy(const struct text *text, const struct assigned_value *assigned)
{
    if (!assigned_is_repeatable(assigned))
        refuse_value(
            text, assigned,
            "its key cannot be checked when several of its columns come from subqueries or "
            "volatile functions",
            "Compute the values in INSERT ... SELECT, in UPDATE's FROM, or in SET (a, b) = "
            "(SELECT ...).");
    for (size_t i = 0; i < assigned->value.reads.count; i++) {
        struct item *item = assigned->value.reads.items[i];
        item->fenced |= item->kind == ITEM_DERIVED && !item->is_materialized;
    }
}

static void check_key(const struct write *write, struct store *store, const struct foreign_key *key)
{
    struct key_check check = {.key = key,
                              .counts_own_rows = !store->updates && counts_own_rows(write, key)};
    /* That looks each parent up once, and before a trigger's change could keep it from a lock. */
    store->checks_ahead |= check.counts_own_rows || !write->target || write->may_intercept_rows;
    for (size_t i = 0; i < write->earlier.count; i++)
        store->checks_ahead |= keys_points_into(key, write->earlier.items[i]->relation);
    for (size_t i = 0; i < store->checked.count && !write->analysis->refused; i++) {
        struct row row = store->checked.items[i];
        struct key_test test = {row, carrier_of(write, key, row),
                                .is_shared = key->role == KEY_POINTS};
        if (!test.carrier)
            continue;
        test.has_default = test.carrier->was_default && test.carrier->sql;
        if (!store->updates)
            refuse_sealed_literal(write->text, key, test.carrier);
        for (size_t n = 0; n < key->column_count; n++) {
            const struct assigned_value *assigned = row_find(row, key->columns[n]);
            assert(assigned && !assigned->is_default);
            test.is_shared &= assigned_is_repeatable(assigned) && !assigned->value.reads.count;
            if (assigned != test.carrier)
                allow_copy(write->text, assigned);
        }
        LIST_ADD(write->analysis->arena, check.tests, test);
    }
    if (check.tests.count)
        LIST_ADD(write->analysis->arena, store->key_checks, check);
}

/* Nothing can read the later write's rows, so the check goes by copies of its values. */
void checks_add_later_parents(const struct write *write, struct write *later)
{
    for (size_t i = 0; !write->may_intercept_rows && i < write->stores.count; i++) {
        const struct store *store = &write->stores.items[i];
        for (size_t n = 0; n < store->key_checks.count; n++) {
            struct key_check *check = &store->key_checks.items[n];
            if (counts_own_rows(later, check->key) && !later->stores.items[0].is_checked_as_query)
                LIST_ADD(write->analysis->arena, check->later_parents, later);
        }
    }
}

static void check_value(const struct write *write, struct assigned_value *assigned)
{
    const struct column *column = assigned->column;
    if (assigned->is_default || assigned->is_current || assigned->value.is_null)
        return;
    assigned->must_be_short = keys_need_short_numbers(write, column);
    /* Storing a number or a string in a regclass column would look up any object's name. */
    if (assigned->value.type != column->type &&
        catalog_type_names_objects(write->analysis->catalog, column->type))
        refusal_hint(refuse(write->text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "object-name",
                            "column \"%s\" takes only a value of its own type", column->name),
                     "Give it in VALUES or SET, cast to %s.", column->type_sql);
}

void checks_choose(const struct write *write, struct store *store)
{
    const struct column *tenant = ownership_tenant_column(write->relation);
    for (size_t i = 0; i < store->checked.count; i++) {
        struct row row = store->checked.items[i];
        assert(!tenant || store->updates || row_find(row, tenant));
        for (size_t n = 0; n < row.count; n++) {
            if (!tenant || row.items[n].column != tenant)
                check_value(write, &row.items[n]);
            else if (!row.items[n].is_current)
                check_tenant(write, &row.items[n]);
        }
    }
    for (size_t i = 0; i < write->checked_keys.count; i++)
        check_key(write, store, write->checked_keys.items[i]);
}
