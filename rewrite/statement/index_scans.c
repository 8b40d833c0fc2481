/*
 * A statement gets the flag if a condition reads a column of an unordered index: one of the
 * client's, a filter, a shared view's, or the lookup in a write's check. The verifier rejects one
 * that lacks it.
 */
#include "rewrite/statement/index_scans.h"

#include "rewrite/model/condition.h"
#include "rewrite/model/write.h"

static bool lookup_reads_key(const struct foreign_key *key);

static bool filter_reads_key(const struct relation *table)
{
    const struct ownership *ownership = table ? table->ownership : NULL;
    for (size_t i = 0; ownership && i < ownership->links.count; i++) {
        if (lookup_reads_key(ownership->links.items[i]))
            return true;
    }
    return ownership && columns_in_unordered_index(ownership->columns, ownership->column_count);
}

static bool lookup_reads_key(const struct foreign_key *key)
{
    for (size_t i = 0; i < key->holders.count; i++) {
        if (key->holders.items[i]->parent->has_unordered_index)
            return true;
    }
    return columns_in_unordered_index(key->parent_columns, key->column_count) ||
           filter_reads_key(key->parent);
}

static bool lookups_read_key(struct key_list keys)
{
    for (size_t i = 0; i < keys.count; i++) {
        if (lookup_reads_key(keys.items[i]))
            return true;
    }
    return false;
}

static bool has_lookups(const struct write *write)
{
    for (size_t i = 0; i < write->stores.count; i++) {
        if (write->stores.items[i].key_checks.count)
            return true;
    }
    return write->conflict;
}

/* The values that it looks up may come from any of the statement's tables. */
static bool checks_read_key(const struct write *write)
{
    const struct analysis *analysis = write->analysis;
    if (!has_lookups(write))
        return false;
    for (size_t i = 0; i < analysis->relations.count; i++) {
        if (analysis->relations.items[i]->has_unordered_index)
            return true;
    }
    return lookups_read_key(write->checked_keys) || lookups_read_key(write->heirs_keys);
}

static bool reads_key(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis->conditions.count; i++) {
        if (value_has(&analysis->conditions.items[i]->value, TRAIT_UNORDERED_KEY))
            return true;
    }
    for (size_t i = 0; i < analysis->relations.count; i++) {
        const struct relation *relation = analysis->relations.items[i];
        bool is_shared_view = relation->kind == 'v' && relation->access == ACCESS_SHARED;
        if (is_shared_view ? relation->has_unordered_index : filter_reads_key(relation))
            return true;
    }
    for (size_t i = 0; i < analysis->levels.count; i++) {
        const struct write *write = analysis->levels.items[i]->write;
        if (write && checks_read_key(write))
            return true;
    }
    return false;
}

void index_scans_classify(struct analysis *analysis)
{
    if (!analysis->refused && reads_key(analysis))
        analysis->statement.flags |= STATEMENT_NO_INDEX_SCANS;
}
