/*
 * Guarantees that every key on which DO NOTHING could meet another tenant's row is found. It
 * assumes that the checked keys are checked before any conflict is looked for.
 *
 * Reading the clause's own target is not enough. `ON CONFLICT DO NOTHING` has none, and skips on
 * every unique key, also on one that a single partition has.
 */
#include "rewrite/write/arbiters.h"

#include <string.h>

#include "policy/key_lookup.h"
#include "policy/key_safety.h"
#include "rewrite/model/safety.h"

static bool has_element(const struct unique_key *key, const char *name, bool as_equal)
{
    for (size_t i = 0; i < key->elements.count; i++) {
        const struct index_element *element = &key->elements.items[i];
        if (element->column && strcmp(element->column->name, name) == 0 &&
            (element->is_equality || !as_equal))
            return true;
    }
    return false;
}

static bool has_whole_key(const struct unique_key *key, const struct foreign_key *foreign)
{
    for (size_t i = 0; i < foreign->column_count; i++) {
        if (!has_element(key, foreign->columns[i]->name, true))
            return false;
    }
    return true;
}

static bool holds_one_tenant(const struct relation *table, const struct column *tenant_column)
{
    const struct relation *parent = table->parents.count ? table->parents.items[0] : NULL;
    const struct column *column = parent ? relation_column(parent, tenant_column->name) : NULL;
    return column && ((column->bounds_partitions && table->is_partition_of_one_value) ||
                      holds_one_tenant(parent, tenant_column));
}

/* Rows that agree on a checked foreign key have one parent, and that is the tenant's. */
static bool spans_tenants(const struct write *write, const struct relation *table,
                          const struct unique_key *key)
{
    const struct column *tenant_column = ownership_tenant_column(write->relation);
    if (tenant_column && !write->relation->ownership->is_narrowed &&
        (has_element(key, tenant_column->name, true) || holds_one_tenant(table, tenant_column)))
        return false;
    for (size_t i = 0; i < write->checked_keys.count; i++) {
        const struct foreign_key *foreign = write->checked_keys.items[i];
        if (key_confines_rows(write->relation, foreign) && has_whole_key(key, foreign) &&
            (!key->nulls_conflict || foreign == ownership_parent_key(write->relation)))
            return false;
    }
    return true;
}

static bool trigger_may_set(const struct relation *table, const struct column *column)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].set_by_trigger &&
            (column->generated ? strstr(column->default_sql, table->columns[i].name) != NULL
                               : same_column(&table->columns[i], column)))
            return true;
    }
    for (size_t i = 0; table->kind == 'p' && i < table->children.count; i++) {
        if (trigger_may_set(table->children.items[i], column))
            return true;
    }
    return false;
}

static bool is_foreseen(const struct write *write, const struct relation *table,
                        const struct unique_key *key)
{
    for (size_t i = 0; i < key->columns.count; i++) {
        const struct column *column = key->columns.items[i];
        if ((column->identity && write->redraws_identities) ||
            (column != ownership_tenant_column(table) && trigger_may_set(table, column)))
            return false;
    }
    return key_can_be_looked_up(write->analysis->catalog, key);
}

bool arbiters_name_column(const PgQuery__InferClause *infer, const struct column *column)
{
    for (size_t i = 0; column && i < infer->n_index_elems; i++) {
        if (strcmp(infer->index_elems[i]->index_elem->name, column->name) == 0)
            return true;
    }
    return false;
}

/*
 * Expressions and predicates are not compared, so this may take in a key that the server does not
 * infer. A conflict on such a key is an error in any case.
 */
static bool may_be_inferred(const PgQuery__InferClause *infer, const struct unique_key *key)
{
    if (*infer->conname)
        return strcmp(infer->conname, key->name) == 0;
    bool has_expression = false;
    for (size_t i = 0; i < infer->n_index_elems; i++) {
        const char *name = infer->index_elems[i]->index_elem->name;
        has_expression |= !*name;
        if (*name && !has_element(key, name, false))
            return false;
    }
    for (size_t i = 0; !has_expression && i < key->elements.count; i++) {
        if (!arbiters_name_column(infer, key->elements.items[i].column))
            return false;
    }
    return !key->is_exclusion;
}

static void collect(const struct write *write, const struct relation *table, struct arbiters *all)
{
    const PgQuery__InferClause *infer = write->conflict->infer;
    for (size_t i = 0; i < table->unique_keys.count; i++) {
        const struct unique_key *key = &table->unique_keys.items[i];
        if ((key->is_inherited && table != write->relation) ||
            (infer && !may_be_inferred(infer, key)))
            continue;
        struct arbiter arbiter = {table, key, spans_tenants(write, table, key),
                                  is_foreseen(write, table, key)};
        LIST_ADD(write->analysis->arena, *all, arbiter);
        bool is_blind =
            table->has_row_security || write->relation->has_row_security || !arbiter.is_foreseen;
        all->are_blind |= arbiter.spans_tenants && is_blind &&
                          (!relation_accepts(table, key->name) ||
                           !key_can_be_looked_up(write->analysis->catalog, key));
    }
    for (size_t i = 0; !infer && table->kind == 'p' && i < table->children.count; i++)
        collect(write, table->children.items[i], all);
}

/* Bounds, or a predicate such as `tenant_id = 'acme'`, would show in the plan. */
static bool may_name_tenants(const struct write *write)
{
    const struct column *owner = write->relation->ownership->columns[0];
    for (size_t i = 0; i < write->arbiters.count; i++) {
        const struct arbiter *arbiter = &write->arbiters.items[i];
        if ((arbiter->spans_tenants || write->arbiters.are_blind ||
             write->arbiters.spared_keys.count) &&
            (arbiter->table->access == ACCESS_NONE ||
             (arbiter->key->predicate_sql && strstr(arbiter->key->predicate_sql, owner->name))))
            return true;
    }
    return false;
}

/* A conflict on the whole foreign key shows that the parent is there. */
static bool is_spared(const struct write *write, const struct arbiters *all,
                      const struct foreign_key *key)
{
    bool may_lack_parent = false;
    for (size_t i = 0; i < all->count; i++)
        may_lack_parent |= !has_whole_key(all->items[i].key, key);
    bool is_given = false;
    for (size_t i = 0; may_lack_parent && i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        const struct assigned_value *assigned = row_find(write->stores.items[0].columns, column);
        struct value own = {.type = column->type, .collation = column->collation};
        struct value parent = {.type = key->parent_columns[i]->type,
                               .collation = key->parent_columns[i]->collation};
        is_given |= assigned != NULL;
        may_lack_parent = (assigned ? !assigned->is_partial && !column->generated
                                    : column == ownership_tenant_column(write->relation)) &&
                          safety_of_compared(write->analysis, &parent, &own) &&
                          safety_of_compared(write->analysis, &own, &parent);
    }
    return may_lack_parent && is_given && relation_is_owned(key->parent) && !key->has_period &&
           key->role == KEY_POINTS;
}

void arbiters_choose(struct write *write)
{
    struct arbiters all = {0};
    if (write->conflict && !write->excluded)
        collect(write, write->relation, &all);
    /* A trigger would have got the row before it was skipped. */
    for (size_t i = 0; !write->may_intercept_rows && i < write->checked_keys.count; i++) {
        if (is_spared(write, &all, write->checked_keys.items[i]))
            LIST_ADD(write->analysis->arena, all.spared_keys, write->checked_keys.items[i]);
    }
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].spans_tenants || all.spared_keys.count)
            write->arbiters = all;
    }
    if (may_name_tenants(write))
        write->analysis->statement.flags |= STATEMENT_HIDES_DEFINITIONS;
}

bool arbiter_reads_column(const struct arbiter *arbiter, const struct column *column)
{
    /* Where a partition's own key holds depends on the columns that choose the partition. */
    if (arbiter->key->partition_sql && strstr(arbiter->key->partition_sql, column->name))
        return true;
    for (size_t i = 0; i < arbiter->key->columns.count; i++) {
        const struct column *read = arbiter->key->columns.items[i];
        if (same_column(read, column) ||
            (read->generated && strstr(read->default_sql, column->name)))
            return true;
    }
    return false;
}

void arbiters_add_defaults(const struct write *write, struct row *row)
{
    for (size_t i = 0; i < write->relation->column_count; i++) {
        const struct column *column = &write->relation->columns[i];
        bool is_read = false;
        for (size_t n = 0; n < write->arbiters.count; n++)
            is_read |= arbiter_reads_column(&write->arbiters.items[n], column);
        if (!is_read || column->generated || column == ownership_tenant_column(write->relation))
            continue;
        const struct assigned_value *assigned = row_find(*row, column);
        if (assigned && assigned->is_partial)
            REFUSE_UNCHECKED(write->text, NO_POSITION, "Assign the whole column.",
                             "ON CONFLICT cannot check column \"%s\" when it is assigned in part",
                             column->name);
        if (!assigned && column->default_sql)
            LIST_ADD(write->analysis->arena, *row,
                     (struct assigned_value){.column = column, .was_default = true});
    }
}
