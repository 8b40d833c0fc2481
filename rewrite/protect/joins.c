/*
 * Keeps the filters from misleading the planner about a join. With `tenant_id = 7` on each table,
 * every pair of them looks joinable, so it tries every order: a second for eleven tables. And a
 * tenant that is newer than the statistics seems to have one row in each, so it compares all pairs.
 *
 * So only one table has the literal, as in a query written by hand. The others have (SELECT 7),
 * which ties them to nothing, is estimated as an average tenant, and is still a key for an index.
 */
#include "rewrite/protect/joins.h"

#include <string.h>

#include "policy/ownership.h"

static bool is_filtered_table(const struct item *item)
{
    return item->kind == ITEM_TABLE && (item->holds & HOLDS_SECRETS) && !item->fenced;
}

/* To leave out partitions, children and remote rows, or to prove a partial index's predicate. */
static bool needs_literal(const struct relation *table)
{
    const struct column *tenant = ownership_tenant_column(table);
    const struct foreign_key *key = ownership_parent_key(table);
    if (tenant)
        return table->kind != 'r' || table->children.count || tenant->in_index_predicate;
    return !key || needs_literal(key->parent);
}

/* Citus sends a query to one shard only if it sees the value for every table. */
static bool may_be_sharded(const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->extensions.count; i++) {
        if (strcmp(catalog->extensions.items[i], "citus") == 0)
            return true;
    }
    return false;
}

static bool joins_filtered_tables(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        size_t count = 0;
        for (size_t n = 0; n < items->count; n++)
            count += items->items[n]->kind != ITEM_JOIN && (items->items[n]->holds & HOLDS_SECRETS);
        if (count > 1)
            return true;
    }
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        const struct value *value = &analysis->conditions.items[i]->value;
        if (value->is_semi_join && (items_holdings(value->reads) & HOLDS_SECRETS))
            return true;
    }
    return false;
}

void joins_hide_tenant(struct analysis *analysis)
{
    if (analysis->request->several_tenants || may_be_sharded(analysis->catalog) ||
        !joins_filtered_tables(analysis))
        return;
    bool has_literal = false;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        for (size_t n = 0; n < items->count; n++) {
            struct item *item = items->items[n];
            if (!is_filtered_table(item))
                continue;
            item->hides_tenant = has_literal && !item->is_target && !needs_literal(item->relation);
            has_literal = true;
        }
    }
}
