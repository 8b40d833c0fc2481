#include "policy/key_safety.h"

#include <string.h>

#include "policy/concealed.h"
#include "policy/expression.h"
#include "policy/ownership.h"

/* By its columns, since a partition or an heir has a copy of its parent's key. */
static bool is_owning_key(const struct foreign_key *key)
{
    const struct foreign_key *through = ownership_parent_key(key->child);
    return through && foreign_keys_match(through, key);
}

bool key_pairs_tenants(const struct foreign_key *key)
{
    if (key->parent->ownership && key->parent->ownership->is_narrowed)
        return false;
    for (size_t i = 0; i < key->column_count; i++) {
        if (key->columns[i] == ownership_tenant_column(key->child) &&
            key->parent_columns[i] == ownership_tenant_column(key->parent))
            return true;
    }
    return false;
}

/* As in `tenant_id REFERENCES tenants`: the row's owner narrows what it can point to. */
static bool includes_owner(const struct foreign_key *key)
{
    const struct ownership *ownership = key->child->ownership;
    bool includes = ownership != NULL;
    for (size_t i = 0; includes && i < ownership->owner_column_count; i++)
        includes = column_list_has(key->columns, key->column_count, ownership->columns[i]);
    return includes;
}

bool key_is_sealed(const struct foreign_key *key)
{
    return key->enforced && key->parent->access == ACCESS_NONE && !key->parent->ownership &&
           !includes_owner(key) && !relation_accepts(key->child, key->name);
}

bool key_confines_rows(const struct relation *table, const struct foreign_key *key)
{
    if (key == ownership_parent_key(table))
        return !table->ownership->visible_when;
    return key->role == KEY_POINTS && key->parent->ownership && key->validated &&
           !key->has_period && !ownership_shares_rows(key->parent) &&
           !table->ownership->is_narrowed;
}

static char action_on(const struct foreign_key *key, enum write_event event)
{
    return event == EVENT_DELETE ? key->on_delete : key->on_update;
}

bool key_acts_on(const struct foreign_key *key, enum write_event event)
{
    return key->enforced && event != EVENT_INSERT && strchr("cnd", action_on(key, event));
}

/* Whether a key other than this one could come to point to another tenant's row. */
static bool is_in_other_key(const struct foreign_key *key, const struct column *column)
{
    for (size_t i = 0; i < key->child->key_count; i++) {
        const struct foreign_key *other = &key->child->keys[i];
        if (other->parent != key->parent && other->parent->ownership && !key_pairs_tenants(other) &&
            column_list_has(other->columns, other->column_count, column))
            return true;
    }
    return false;
}

static bool sets_unchecked_default(const struct foreign_key *key, enum write_event event)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        if (column->default_sql && (event == EVENT_UPDATE || key->set_on_delete[i]) &&
            (ownership_depends_on(key->child, column) || !key_pairs_tenants(key)))
            return true;
    }
    return false;
}

static bool copies_unchecked_value(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        if (key->parent_columns[i] != ownership_tenant_column(key->parent) &&
            ((ownership_depends_on(key->child, column) && !is_owning_key(key)) ||
             is_in_other_key(key, column)))
            return true;
    }
    return false;
}

/* By name, since a descendant has columns of its own. */
static bool has_column(const struct foreign_key *key, const struct column *column)
{
    for (size_t i = 0; key && i < key->column_count; i++) {
        if (strcmp(key->columns[i]->name, column->name) == 0)
            return true;
    }
    return false;
}

/* A partition may have a key of its own, on a column that the policy checks in the whole table. */
static bool is_in_policy_key(const struct relation *table, const struct column *column)
{
    bool is_in = false;
    for (size_t i = 0; i < table->policy_keys.count; i++)
        is_in |= has_column(table->policy_keys.items[i], column);
    for (size_t i = 0; i < table->parents.count; i++)
        is_in |= is_in_policy_key(table->parents.items[i], column);
    return is_in;
}

bool key_is_checked(const struct foreign_key *key)
{
    return key_is_sealed(key) || (key->enforced && key->parent->ownership);
}

bool column_is_checked(const struct relation *table, const struct column *column)
{
    for (size_t i = 0; i < table->key_count; i++) {
        if (has_column(&table->keys[i], column) && key_is_checked(&table->keys[i]))
            return true;
    }
    return ownership_depends_on(table, column) || is_in_policy_key(table, column);
}

static bool sets_deciding_column(const struct foreign_key *key, enum write_event event)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (has_column(key->child->ownership->conditions, key->columns[i]) ||
            (action_on(key, event) != 'n' && is_in_policy_key(key->child, key->columns[i])))
            return true;
    }
    return false;
}

/*
 * Even SET NULL can give any value to a column like `coalesce(project / 1000, 9)`. So can a move to
 * another partition, which may have an expression of its own.
 */
static bool regenerates_checked_column(const struct foreign_key *key, enum write_event event)
{
    const struct relation *table = key->child;
    for (size_t i = 0; i < key->column_count; i++) {
        for (size_t n = 0; n < table->column_count; n++) {
            if ((event == EVENT_UPDATE || key->set_on_delete[i]) && table->columns[n].generated &&
                (key->columns[i]->in_partition_key ||
                 column_is_made_from(&table->columns[n], key->columns[i])) &&
                column_is_checked(table, &table->columns[n]))
                return true;
        }
    }
    return false;
}

static bool sets_tied_column(const struct foreign_key *key, enum write_event event)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        if ((column->tied_events & EVENT_UPDATE) &&
            (event == EVENT_UPDATE || key->set_on_delete[i]) &&
            (action_on(key, event) != 'n' || column->is_tied_as_null))
            return true;
    }
    return false;
}

/* A partition or an heir may be out of reach by name, and still be read through its parent. */
static bool is_shared(const struct relation *table)
{
    bool shared = table->access == ACCESS_SHARED;
    for (size_t i = 0; i < table->parents.count; i++)
        shared |= is_shared(table->parents.items[i]);
    return shared;
}

/*
 * A hidden or shared row can point to one that the session changes. But a row takes after the
 * parent that it is owned through, and a key that holds a NULL points nowhere.
 */
static bool reaches_withheld_rows(const struct foreign_key *key)
{
    const struct ownership *ownership = key->child->ownership;
    if (is_owning_key(key))
        return ownership->visible_when || ownership->shared_when;
    bool skips_shared_rows =
        ownership->shared_when &&
        expression_is_null_test(ownership->shared_when, ownership->tenant_column) &&
        column_list_has(key->columns, key->column_count, ownership->tenant_column);
    return ownership->is_narrowed || (ownership->shares_rows && !skips_shared_rows);
}

/* What the policy would not let the session do to the child's rows by a statement of its own. */
static const char *oversteps_policy(const struct foreign_key *key, enum write_event event)
{
    const struct ownership *ownership = key->child->ownership;
    bool deletes = event == EVENT_DELETE && key->on_delete == 'c';
    if (key->child->forbidden_writes & (deletes ? EVENT_DELETE : EVENT_UPDATE))
        return deletes ? "would delete from a table that takes no DELETE"
                       : "would update a table that takes no UPDATE";
    if (!deletes && sets_tied_column(key, event))
        return "sets a column that could tell of a hidden or masked value";
    if (!ownership)
        return is_shared(key->child) ? "would change a shared table" : NULL;
    if (reaches_withheld_rows(key))
        return "could change rows that `visible_when` hides or `shared_when` shares";
    if (!deletes && sets_deciding_column(key, event))
        return "sets a column that decides who sees a row";
    if (!deletes && regenerates_checked_column(key, event))
        return "changes a generated column, where it could lead to another tenant";
    return NULL;
}

const char *key_action_hazard(const struct foreign_key *key, enum write_event event)
{
    if (!key_acts_on(key, event) || relation_accepts(key->child, key->name))
        return NULL;
    const char *overstep = oversteps_policy(key, event);
    if (overstep || !key->child->ownership)
        return overstep;
    if (!key->parent->ownership)
        return "would change every tenant's rows that point to one row";
    if (!key->validated && !key_pairs_tenants(key))
        return "is NOT VALID, so its action could change another tenant's rows";
    if (action_on(key, event) == 'd' && sets_unchecked_default(key, event))
        return "sets a default, which could lead to another tenant";
    if (event == EVENT_UPDATE && key->on_update == 'c' && copies_unchecked_value(key))
        return "copies the new value into a column where it could lead to another tenant";
    return NULL;
}
