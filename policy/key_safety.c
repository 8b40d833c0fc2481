#include "policy/key_safety.h"

#include <string.h>

#include "policy/ownership.h"

/* By its columns, since a partition or an heir has a copy of its parent's key. */
static bool is_owning_key(const struct foreign_key *key)
{
    const struct foreign_key *through = ownership_parent_key(key->child);
    return through && foreign_keys_match(through, key);
}

bool key_pairs_tenants(const struct foreign_key *key)
{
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
    for (size_t i = 0; includes && i < ownership->column_count; i++)
        includes = column_list_has(key->columns, key->column_count, ownership->columns[i]);
    return includes;
}

bool key_is_sealed(const struct foreign_key *key)
{
    return key->enforced && key->parent->access == ACCESS_NONE && !key->parent->ownership &&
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

const char *key_action_hazard(const struct foreign_key *key, enum write_event event)
{
    if (!key_acts_on(key, event) || !key->child->ownership ||
        relation_accepts(key->child, key->name))
        return NULL;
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
