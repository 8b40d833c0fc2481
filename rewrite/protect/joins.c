/*
 * Keeps the filters from misleading the planner about a join. With `tenant_id = 7` on each table,
 * every pair of them looks joinable, so it tries every order: a second for eleven tables. And a
 * tenant that is newer than the statistics seems to have one row in each, so it compares all pairs.
 *
 * So only one table has the literal, as in a query written by hand. The others have (SELECT 7),
 * which ties them to nothing, is estimated as an average tenant, and is still a key for an index.
 * But beside the client's `tenant_id = f()` it is tested only once, and the scan gets the dearer
 * test. So a table also keeps the literal if its filter has to be the cheapest condition.
 */
#include "rewrite/protect/joins.h"

#include <string.h>

#include "policy/ownership.h"

/* Whether the condition can remove the item's rows: an outer join keeps all of one side. */
static bool governs(const struct condition *condition, const struct item *item)
{
    if (condition->clause == IN_HAVING || item->level != condition->level ||
        condition_can_null(condition, item))
        return false;
    return !condition_is_in_outer_join(condition) ||
           (condition->join->type == PG_QUERY__JOIN_TYPE__JOIN_LEFT &&
            condition->join->right == item);
}

/* Returns the key by which the condition joins a child to its parent, or NULL. */
static const struct foreign_key *note_parent(const struct condition *condition, size_t side)
{
    const struct value *child = &condition->equal[side];
    const struct value *parent = &condition->equal[1 - side];
    const struct ownership *ownership = child->column ? child->item->relation->ownership : NULL;
    if (!ownership || !ownership->follows_join)
        return NULL;
    const struct foreign_key *key = ownership->parent_key;
    if (child->column != key->columns[0] || parent->column != key->parent_columns[0] ||
        key->parent->children.count || !governs(condition, child->item) ||
        parent->item->level != condition->level || !item_is_filtered_table(parent->item) ||
        !item_is_filtered_table(child->item))
        return NULL;
    child->item->joined_parent = parent->item;
    return key;
}

void joins_find_parents(struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        const struct condition *condition = analysis->conditions.items[i];
        const struct foreign_key *key = NULL;
        for (size_t side = 0; !key && condition->equal && !condition->level->write && side < 2;
             side++)
            key = note_parent(condition, side);
        if ((key && key_is_serial(key)) || (condition->guard == GUARD_WHOLE && !condition->key))
            continue;
        for (size_t n = 0; n < condition->value.reads.count; n++)
            condition->value.reads.items[n]->is_examined = true;
    }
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

/* A subquery can hold any table, by way of a UNION or a WITH query. */
static void note_reliance_on_cost(const struct condition *condition)
{
    const struct analysis *analysis = condition->level->text->analysis;
    if (!value_has(&condition->value, TRAIT_FAILS) || condition->guard >= GUARD_WHOLE ||
        condition->gated.count ||
        (condition->value.is_surely_joined && condition->clause == IN_WHERE))
        return;
    struct item_set items = condition_own(condition, condition->value.reads);
    bool reads_any = false;
    for (size_t i = 0; i < items.count; i++) {
        struct item *item = items.items[i];
        item->is_filtered_first = true;
        reads_any |= item->kind == ITEM_DERIVED && !item->fenced && (item->holds & HOLDS_SECRETS);
    }
    for (size_t i = 0; reads_any && i < analysis->levels.count; i++) {
        for (size_t n = 0; n < analysis->levels.items[i]->items.count; n++)
            analysis->levels.items[i]->items.items[n]->is_filtered_first = true;
    }
}

void joins_hide_tenant(struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->conditions.count; i++)
        note_reliance_on_cost(analysis->conditions.items[i]);
    if (analysis->request->several_tenants || may_be_sharded(analysis->catalog) ||
        !joins_filtered_tables(analysis))
        return;
    bool has_literal = false;
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        for (size_t n = 0; n < items->count; n++) {
            struct item *item = items->items[n];
            if (!item_is_filtered_table(item) || item->joined_parent)
                continue;
            item->hides_tenant = has_literal && !item->is_target && !item->is_filtered_first &&
                                 !needs_literal(item->relation);
            has_literal = true;
        }
    }
}
