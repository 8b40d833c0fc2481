/*
 * A statement that stays prepared can get one plan for all its values. For
 *
 *     SELECT id FROM jobs WHERE state = $1 ORDER BY id LIMIT 5
 *
 * that is the plan of a common state, which reads the whole table for a rare one. Where a unique
 * key finds the row of every table, all values have the same best plan. Only speed rests on this.
 */
#include "rewrite/statement/lookup.h"

#include "policy/ownership.h"
#include "rewrite/model/condition.h"
#include "rewrite/model/write.h"

enum {
    MOST_TABLES = 8
};

/* The tables whose row has been found come first. */
struct tables {
    struct item *items[MOST_TABLES];
    size_t count;
    size_t found;
};

static bool is_inserted_into(const struct item *item)
{
    const struct write *write = item->level->write;
    return write && write->inserts && (item == write->target || item == write->excluded);
}

/* False when rows come from anything but a few tables, directly or through simple views. */
static bool gather_tables(const struct analysis *analysis, struct tables *tables)
{
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct item_list *items = &analysis->levels.items[i]->items;
        for (size_t n = 0; n < items->count; n++) {
            struct item *item = items->items[n];
            if (item->kind == ITEM_JOIN || item->merged || is_inserted_into(item))
                continue;
            if (item->kind != ITEM_TABLE || !item->relation || tables->count == MOST_TABLES)
                return false;
            tables->items[tables->count++] = item;
        }
    }
    return true;
}

static bool is_known(const struct value *value, const struct tables *tables)
{
    const struct item_set found = {tables->items, tables->found};
    const struct value *source = value_source(value);
    if (source->item)
        return set_contains(found, source->item);
    return !value->reads.count && !value_has(value, TRAIT_VOLATILE);
}

/* A condition in a subquery, or in an outer join's ON, leaves the rows of some tables alone. */
static bool restricts(const struct condition *condition, const struct item *item)
{
    if (!item || item->level != condition->level || condition->clause == IN_HAVING)
        return false;
    return !condition_is_in_outer_join(condition) ||
           (item->nullable_since && condition->join->type != PG_QUERY__JOIN_TYPE__JOIN_FULL);
}

static bool is_given(const struct item *table, const struct column *column,
                     const struct tables *tables)
{
    const struct analysis *analysis = table->level->text->analysis;
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        const struct condition *condition = analysis->conditions.items[i];
        const struct comparison *comparison = condition->value.comparison;
        if (!comparison || !comparison->is_equality || comparison->count != 2)
            continue;
        for (size_t side = 0; side < 2; side++) {
            const struct value *operand = &comparison->operands[side];
            const struct value *source = value_source(operand);
            if (source->item == table && source->column == column &&
                restricts(condition, operand->item) &&
                is_known(&comparison->operands[1 - side], tables))
                return true;
        }
    }
    return column == ownership_tenant_column(table->relation);
}

static bool key_finds_row(const struct unique_key *key, const struct item *table,
                          const struct tables *tables)
{
    for (size_t i = 0; i < key->elements.count; i++) {
        const struct column *column = key->elements.items[i].column;
        if (!column || !is_given(table, column, tables))
            return false;
    }
    return !key->is_exclusion && !key->predicate_sql;
}

static bool find_one_more(struct tables *tables)
{
    for (size_t i = tables->found; i < tables->count; i++) {
        struct item *table = tables->items[i];
        for (size_t n = 0; n < table->relation->unique_keys.count; n++) {
            if (key_finds_row(&table->relation->unique_keys.items[n], table, tables)) {
                tables->items[i] = tables->items[tables->found];
                tables->items[tables->found++] = table;
                return true;
            }
        }
    }
    return false;
}

static bool returns_no_rows(const Node *statement)
{
    return (NODE_IS(statement, INSERT_STMT) && !statement->insert_stmt->n_returning_list) ||
           (NODE_IS(statement, UPDATE_STMT) && !statement->update_stmt->n_returning_list) ||
           (NODE_IS(statement, DELETE_STMT) && !statement->delete_stmt->n_returning_list);
}

void lookup_classify(struct analysis *analysis, const Node *statement)
{
    struct tables tables = {0};
    if (analysis->refused || !gather_tables(analysis, &tables))
        return;
    while (find_one_more(&tables))
        continue;
    if (tables.found == tables.count)
        analysis->statement.flags |= STATEMENT_UNIQUE_LOOKUP;
    if (returns_no_rows(statement) || statement_controls_transaction(&analysis->statement))
        analysis->statement.flags |= STATEMENT_RETURNS_NO_ROWS;
}
