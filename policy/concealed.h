/* Which columns, types and objects hold what is hidden or masked. concealment.h decides it. */
#pragma once

#include "policy/catalog.h"

static inline bool column_is_concealed(const struct column *column)
{
    return column->is_hidden || column->mask;
}

/* The tenant knows its own id, so no constraint can give that away. */
bool column_is_secret(const struct relation *table, const struct column *column);
bool column_is_made_from(const struct column *column, const struct column *source);
bool column_is_made_from_concealed(const struct relation *relation, const struct column *column);
/* The view that the part defines, or NULL. */
struct relation *part_view(const struct catalog *catalog, const struct part *part);
struct relation *part_relation(const struct catalog *catalog, const struct part *part,
                               size_t index);
struct column *part_column(const struct catalog *catalog, const struct part *part, size_t index);
bool part_mentions_whole_row(const struct part *part);

/* Whether a value of this type holds a table's row with a hidden column, or any concealed one. */
bool type_holds_hidden(const struct catalog *catalog, oid type);
bool type_holds_concealed(const struct catalog *catalog, oid type);
/* Whether it takes a row with a hidden column, or returns one with a concealed column. */
bool function_passes_concealed(const struct catalog *catalog, const struct function *function);
bool part_mentions_hidden_column(const struct catalog *catalog, const struct part *part);
/* Whether the table's constraint or unique index of this name is about a hidden column. */
bool relation_hides_constraint(const struct relation *relation, const char *name);
