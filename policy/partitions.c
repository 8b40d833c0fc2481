#include "policy/partitions.h"

#include <string.h>

#include "policy/concealed.h"
#include "policy/ownership.h"

void partitions_mark_keys(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->parts.count; i++) {
        const struct part *part = &catalog->parts.items[i];
        if (strcmp(part->kind, "pg_partitioned_table") != 0)
            continue;
        for (size_t n = 0; n < part->mention_count; n++) {
            struct column *column = part_column(catalog, part, n);
            if (column)
                column->in_partition_key = true;
        }
    }
}

/* A tenant column only ever gets the value that it has, unless a key's action clears it. */
bool update_moves_rows(const struct relation *table, const struct column *column)
{
    const struct column *own =
        column && table->kind == 'p' ? relation_column(table, column->name) : NULL;
    return own && own->in_partition_key &&
           !(own == ownership_tenant_column(table) && own->not_null);
}

/* From PostgreSQL 15 on, a key into a partitioned table runs its ON UPDATE action instead. */
bool move_counts_as_delete(const struct catalog *catalog, const struct relation *table)
{
    return table->kind != 'p' || catalog->server_version < 150000;
}

const char *move_tied_by(const struct catalog *catalog, const struct relation *table)
{
    if (table->referencing_keys.count && move_counts_as_delete(catalog, table) &&
        table->deletes_tied_by)
        return table->deletes_tied_by;
    return table->parents.count ? move_tied_by(catalog, table->parents.items[0]) : NULL;
}
