#include "rewrite/sql/equals.h"

/* A schema's own `=` would be chosen over the built-in one for varchar or a domain. */
const char *equals_for_column(const struct job *job, const struct column *column)
{
    oid base = catalog_base_type(job->catalog, column->type);
    if (base == column->type && base != TYPE_VARCHAR)
        return "=";
    for (const struct operator_entry *entry = catalog_operators(job->catalog, "="); entry;
         entry = entry->next_of_name) {
        if (entry->id >= FIRST_USER_OID && (entry->left == column->type || entry->left == base))
            return base < FIRST_USER_OID ? "OPERATOR(pg_catalog.=)" : "=";
    }
    return "=";
}

const char *equals_for_key(const struct job *job, const struct foreign_key *key, size_t position)
{
    return equals_for_column(job, key->parent_columns[position]);
}
