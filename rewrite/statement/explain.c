/* A plan prints the names and definitions of all that it reads, in reach or not. */
#include "rewrite/statement/explain.h"

#include <string.h>

#include "policy/concealed.h"
#include "policy/ownership.h"

static bool decides_owner(const struct ownership *ownership, const char *name)
{
    for (size_t i = 0; ownership && i < ownership->owner_column_count; i++) {
        if (strcmp(ownership->columns[i]->name, name) == 0)
            return true;
    }
    return false;
}

/* A partition's name often gives its bound. The filter prunes those of other tenants, if it can. */
static bool has_telling_partition(const struct relation *table, const struct ownership *ownership)
{
    const struct column *tenant =
        ownership && !ownership->shared_when ? ownership->tenant_column : NULL;
    tenant = tenant ? relation_column(table, tenant->name) : NULL;
    for (size_t i = 0; !(tenant && tenant->bounds_partitions) && i < table->children.count; i++) {
        const struct relation *child = table->children.items[i];
        for (size_t n = 0; child->access == ACCESS_NONE && n < table->column_count; n++) {
            const struct column *column = &table->columns[n];
            const struct column *own = relation_column(child, column->name);
            if ((column->bounds_partitions || (own && own->in_own_check)) &&
                (column_is_concealed(column) || decides_owner(ownership, column->name)))
                return true;
        }
        if (has_telling_partition(child, ownership))
            return true;
    }
    return false;
}

static bool scans_telling_partition(const struct relation *table)
{
    for (size_t i = 0; table->ownership && i < table->ownership->links.count; i++) {
        if (scans_telling_partition(table->ownership->links.items[i]->parent))
            return true;
    }
    return has_telling_partition(table, table->ownership);
}

void explain_check(const struct text *text)
{
    struct analysis *analysis = text->analysis;
    for (size_t i = 0; i < analysis->relations.count; i++) {
        const struct relation *table = analysis->relations.items[i];
        bool tells = scans_telling_partition(table);
        for (size_t n = 0; analysis->statement.flags & STATEMENT_WRITES && n < table->key_count;
             n++)
            tells |= table->keys[n].parent && scans_telling_partition(table->keys[n].parent);
        analysis->statement.flags |= tells ? STATEMENT_HIDES_DEFINITIONS : 0;
    }
    uint32_t flags = analysis->statement.flags;
    if ((flags & STATEMENT_EXPLAINS) && (flags & STATEMENT_HIDES_DEFINITIONS))
        refusal_hint(refuse(text, NO_POSITION, SQLSTATE_NOT_ALLOWED, "explain",
                            "EXPLAIN would show the inside of a shared view, a mask or a function "
                            "in SQL, or a hidden partition"),
                     "Explain the statement without it.");
}
