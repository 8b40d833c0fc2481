#include "policy/key_safety.h"

#include <string.h>

static bool has_owners(const struct relation *relation)
{
    return relation->tenant_column || relation->through;
}

static bool has_column(const struct foreign_key *key, const struct column *column)
{
    for (size_t i = 0; key && i < key->column_count; i++) {
        if (key->columns[i] == column)
            return true;
    }
    return false;
}

/* By its columns, since a partition or an heir has a copy of its parent's key. */
static bool is_owning_key(const struct foreign_key *key)
{
    const struct foreign_key *through = key->child->through;
    return through && through->parent == key->parent &&
           through->column_count == key->column_count &&
           memcmp(through->columns, key->columns, key->column_count * sizeof *key->columns) == 0;
}

bool key_pairs_tenants(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        if (key->columns[i] == key->child->tenant_column &&
            key->parent_columns[i] == key->parent->tenant_column)
            return true;
    }
    return false;
}

/* As in `tenant_id REFERENCES tenants`: the row's owner narrows what it can point to. */
static bool includes_owner(const struct foreign_key *key)
{
    const struct foreign_key *through = key->child->through;
    for (size_t i = 0; through && i < through->column_count; i++) {
        if (!has_column(key, through->columns[i]))
            return false;
    }
    return through || has_column(key, key->child->tenant_column);
}

bool key_is_sealed(const struct foreign_key *key)
{
    return key->enforced && key->parent->access == ACCESS_NONE && !has_owners(key->parent) &&
           !includes_owner(key) && !relation_accepts(key->child, key->name);
}

static char action_on(const struct foreign_key *key, enum write_event event)
{
    return event == EVENT_DELETE ? key->on_delete : key->on_update;
}

bool key_acts_on(const struct foreign_key *key, enum write_event event)
{
    return key->enforced && event != EVENT_INSERT && strchr("cnd", action_on(key, event));
}

static bool decides_owner(const struct relation *table, const struct column *column)
{
    return column == table->tenant_column || has_column(table->through, column);
}

/* Whether a key other than this one could come to point to another tenant's row. */
static bool is_in_other_key(const struct foreign_key *key, const struct column *column)
{
    for (size_t i = 0; i < key->child->key_count; i++) {
        const struct foreign_key *other = &key->child->keys[i];
        if (other->parent != key->parent && has_owners(other->parent) &&
            !key_pairs_tenants(other) && has_column(other, column))
            return true;
    }
    return false;
}

static bool sets_unchecked_default(const struct foreign_key *key, enum write_event event)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        if (column->default_sql && (event == EVENT_UPDATE || key->set_on_delete[i]) &&
            (decides_owner(key->child, column) || !key_pairs_tenants(key)))
            return true;
    }
    return false;
}

static bool copies_unchecked_value(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->column_count; i++) {
        const struct column *column = key->columns[i];
        if (key->parent_columns[i] != key->parent->tenant_column &&
            ((decides_owner(key->child, column) && !is_owning_key(key)) ||
             is_in_other_key(key, column)))
            return true;
    }
    return false;
}

const char *key_action_hazard(const struct foreign_key *key, enum write_event event)
{
    if (!key_acts_on(key, event) || !has_owners(key->child) ||
        relation_accepts(key->child, key->name))
        return NULL;
    if (!has_owners(key->parent))
        return "would change every tenant's rows that point to one row";
    if (!key->validated && !key_pairs_tenants(key))
        return "is NOT VALID, so its action could change another tenant's rows";
    if (action_on(key, event) == 'd' && sets_unchecked_default(key, event))
        return "sets a default, which could lead to another tenant";
    if (event == EVENT_UPDATE && key->on_update == 'c' && copies_unchecked_value(key))
        return "copies the new value into a column where it could lead to another tenant";
    return NULL;
}
