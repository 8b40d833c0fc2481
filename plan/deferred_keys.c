/*
 * Guarantees that until its check, a key that waits means the same whether its parent is missing or
 * is another tenant's, and that the check finds every row that holds such a key. Assumes that no
 * trigger or function runs in between (proxy/session/settings/deferral.c).
 *
 * Being deferrable is not enough. If `order_id` is also unique,
 *
 *     INSERT INTO invoices (order_id) VALUES (3)  -- a unique violation tells that order 3 exists
 *
 * and a row that is owned through a key which waits would be no one's, or another tenant's.
 */
#include "plan/deferred_keys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "plan/refusal.h"
#include "policy/predicate.h"

static bool may_meet_other_tenants(const struct relation *table, const struct unique_key *unique,
                                   const struct column *column)
{
    for (size_t i = 0; i < unique->elements.count; i++) {
        if (unique->elements.items[i].column == ownership_tenant_column(table) &&
            unique->elements.items[i].is_equality)
            return table->ownership->is_narrowed;
    }
    for (size_t i = 0; i < unique->columns.count; i++) {
        if (unique->columns.items[i] == column || unique->columns.items[i]->generated)
            return true;
    }
    return false;
}

static bool serves_only(const struct foreign_key *key, const struct column *column)
{
    const struct relation *table = key->child;
    bool is_used = column->generated || ownership_depends_on(table, column);
    for (size_t i = 0; i < table->unique_keys.count; i++)
        is_used |= may_meet_other_tenants(table, &table->unique_keys.items[i], column);
    for (size_t i = 0; i < table->key_count; i++) {
        const struct foreign_key *other = &table->keys[i];
        is_used |= other != key && column_list_has(other->columns, other->column_count, column);
    }
    for (size_t i = 0; i < table->policy_keys.count; i++) {
        const struct foreign_key *other = table->policy_keys.items[i];
        is_used |= column_list_has(other->columns, other->column_count, column);
    }
    for (size_t i = 0; i < table->referencing_keys.count; i++) {
        const struct foreign_key *other = table->referencing_keys.items[i];
        is_used |= column_list_has(other->parent_columns, other->column_count, column);
    }
    return !is_used;
}

/* Under `referenced_by`, for one, the key itself would make any parent the tenant's. */
static bool has_plain_owner(const struct relation *table)
{
    const struct ownership *ownership = table->ownership;
    return ownership && !ownership->conditions &&
           (ownership->parent_key ? has_plain_owner(ownership->parent_key->parent)
                                  : ownership->kind == OWNED_BY_COLUMN);
}

/* `FOREIGN KEY (tenant_id, desk_id) ... ON DELETE SET NULL` takes a row from its tenant. */
static bool can_be_disowned(const struct relation *table)
{
    const struct column *tenant = ownership_tenant_column(table);
    for (size_t i = 0; !tenant->not_null && i < table->key_count; i++) {
        const struct foreign_key *key = &table->keys[i];
        for (size_t n = 0; n < key->column_count; n++) {
            bool clears = strchr("nd", key->on_update) ||
                          (strchr("nd", key->on_delete) && key->set_on_delete[n]) ||
                          (key->on_update == 'c' && !key->parent_columns[n]->not_null);
            if (clears && (key->columns[n] == tenant || tenant->generated))
                return true;
        }
    }
    return false;
}

/* The check finds the rows by their tenant column, so they must keep it, and none be hidden. */
bool key_can_wait(const struct foreign_key *key)
{
    const struct relation *table = key->child;
    bool can_wait = key->deferrable && key->enforced && !key->has_period &&
                    ownership_tenant_column(table) && !can_be_disowned(table) &&
                    !table->has_row_security && !table->parents.count && !table->children.count &&
                    has_plain_owner(key->parent);
    for (size_t i = 0; can_wait && i < key->column_count; i++)
        can_wait = serves_only(key, key->columns[i]);
    return can_wait;
}

const char *deferred_key_label(struct arena *arena, const struct foreign_key *key)
{
    return arena_printf(arena, "<%" PRIu32 ".%td>", key->child->id, key - key->child->keys);
}

const struct foreign_key *deferred_key_next(const struct catalog *catalog, const char **labels)
{
    for (char *end; (end = strchr(*labels, '<'));) {
        const struct relation *table = catalog_relation_by_id(catalog, strtoul(end + 1, &end, 10));
        size_t position = *end == '.' ? strtoul(end + 1, &end, 10) : SIZE_MAX;
        *labels = end;
        if (table && position < table->key_count && key_can_wait(&table->keys[position]))
            return &table->keys[position];
    }
    return NULL;
}

struct check {
    const char *tenant;
    unsigned aliases;
    bool tenant_misfits;
};

static const char *quoted(const struct dialect *dialect, const char *name)
{
    AUTO_BUF struct buf sql = {0};
    quote_identifier(&sql, name);
    return arena_strdup(dialect->arena, buf_text(&sql));
}

static const char *new_alias(const struct dialect *dialect)
{
    struct check *check = dialect->context;
    return arena_printf(dialect->arena, "p%u", ++check->aliases);
}

static const char *tenant_literal(const struct dialect *dialect, const struct ownership *ownership)
{
    struct check *check = dialect->context;
    AUTO_BUF struct buf sql = {0};
    if (tenant_fits(check->tenant, ownership->tenant_type, ownership->tenant_max_characters))
        tenant_add_literal(&sql, check->tenant, ownership->tenant_type);
    else
        check->tenant_misfits = true;
    return arena_strdup(dialect->arena, buf_text(&sql));
}

/* A row that the transaction has written, in any savepoint, is no older than the transaction. */
const char *deferred_key_check(struct arena *arena, const struct catalog *catalog,
                               const struct foreign_key *key, const char *tenant)
{
    struct check check = {tenant, 0, false};
    const struct dialect dialect = {arena,  catalog,   &check,
                                    quoted, new_alias, .tenants = tenant_literal};
    const struct relation *table = key->child;
    const struct ownership *above = key->parent->ownership;
    const char **values = predicate_columns(&dialect, "c", key->columns, key->column_count);

    AUTO_BUF struct buf sql = {0};
    buf_add_text(&sql, "SELECT pg_catalog.concat(");
    quote_literal(&sql, arena_printf(arena, MARKER_FOREIGN_KEY "%zu:%s%zu:%s", strlen(table->name),
                                     table->name, strlen(key->name), key->name));
    buf_printf(&sql, ")::boolean FROM %s.%s c WHERE c.%s OPERATOR(pg_catalog.=) %s",
               quoted(&dialect, table->schema), quoted(&dialect, table->name),
               quoted(&dialect, ownership_tenant_column(table)->name),
               tenant_literal(&dialect, table->ownership));
    buf_add_text(&sql, " AND CASE WHEN pg_catalog.age(c.xmin) OPERATOR(pg_catalog.<=) 0");
    for (size_t i = 0; i < key->column_count; i++)
        buf_printf(&sql, " AND %s IS DISTINCT FROM NULL", values[i]);
    buf_printf(&sql, " THEN NOT EXISTS (SELECT FROM %s p WHERE %s AND %s FOR KEY SHARE) END",
               predicate_parent_table(&dialect, key),
               predicate_key_match(&dialect, key, "p", values),
               above->methods->read(
                   &dialect, above,
                   predicate_columns(&dialect, "p", above->columns, above->column_count)));
    return check.tenant_misfits ? NULL : arena_strdup(arena, buf_text(&sql));
}
