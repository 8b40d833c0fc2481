#include "rewrite/model/equals.h"

#include <string.h>

/* A schema's own `=` would be chosen over the built-in one for varchar or a domain. */
const char *equals_for_column(const struct analysis *analysis, const struct column *column)
{
    oid base = catalog_base_type(analysis->catalog, column->type);
    if (base == column->type && base != TYPE_VARCHAR)
        return "=";
    for (const struct operator_entry *entry = catalog_operators(analysis->catalog, "="); entry;
         entry = entry->next_of_name) {
        if (entry->id >= FIRST_USER_OID && (entry->left == column->type || entry->left == base))
            return base < FIRST_USER_OID ? "OPERATOR(pg_catalog.=)" : "=";
    }
    return "=";
}

/* With an empty search path, `=` on citext would compare as text does, unlike the constraint. */
const char *equals_for_key(const struct analysis *analysis, const struct foreign_key *key,
                           size_t position)
{
    const struct column *parent = key->parent_columns[position];
    bool is_plain = strcmp(key->operators_sql[position], "OPERATOR(pg_catalog.=)") == 0 &&
                    key->columns[position]->type == parent->type && parent->type < FIRST_USER_OID;
    return is_plain ? equals_for_column(analysis, parent) : key->operators_sql[position];
}
