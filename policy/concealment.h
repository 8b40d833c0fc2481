/*
 * `hide` and `mask`. A column under either is concealed: its stored value is never shown.
 *
 * Guarantees that what would show that value anyway is concealed, out of reach or not written. It
 * assumes that triggers and listed functions do what their authors meant. Marking the named columns
 * alone would leave
 *
 *     SELECT search_text FROM users        generated from the address
 *     SELECT * FROM users_2024             a partition
 *     UPDATE users SET name = 'guess'      beside CHECK (name <> password)
 */
#pragma once

#include "policy/classifier.h"

/* Once every relation has its access, and before code is classified. */
void concealment_classify(struct classifier *classifier);

static inline bool column_is_concealed(const struct column *column)
{
    return column->is_hidden || column->mask;
}

/* Whether a value of this type holds a table's row that has a hidden column, or any concealed one.
 */
bool type_holds_hidden(const struct catalog *catalog, oid type);
bool type_holds_concealed(const struct catalog *catalog, oid type);
/* Whether it takes a row with a hidden column, or returns one with a concealed column. */
bool function_passes_concealed(const struct catalog *catalog, const struct function *function);
bool part_mentions_hidden_column(const struct catalog *catalog, const struct part *part);
/* Whether the table's constraint or unique index of this name is about a hidden column. */
bool relation_hides_constraint(const struct relation *relation, const char *name);
