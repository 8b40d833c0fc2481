/* Notes each use of a table that has hidden or masked columns; see model/concealed.h. */
#pragma once

#include "rewrite/model/concealed.h"
#include "rewrite/model/write.h"

/* A reference that has been resolved, in `level`, to this value. */
void concealed_note_column(struct level *level, const PgQuery__ColumnRef *reference,
                           struct value *value);
void concealed_note_row(struct level *level, struct item *item, const PgQuery__ColumnRef *reference,
                        struct value *value);
/*
 * A name without a table, which the server would take for a hidden column if one is on the way.
 * `found_at` is the level in which it has led to `value`, or NULL.
 */
void concealed_note_bare_name(struct level *level, const PgQuery__ColumnRef *reference,
                              const struct level *found_at, const struct value *value);
/* A star for the columns of these items. One in a select list `is_listed`. */
void concealed_note_star(struct level *level, const PgQuery__ColumnRef *star, struct item_set items,
                         bool is_listed);
/* A join of these items, whose USING, NATURAL or alias may take in any of their columns. */
void concealed_note_join(struct item_set items, const PgQuery__JoinExpr *join);
/* The items that the arguments of a JSON_TABLE read. */
void concealed_note_json_table(struct item_set items);

/* Refuses what would write a concealed column, or test a guess at one. */
void concealed_check_write(const struct write *write);
/* Brings RETURNING's `old` and `new` into sight, where the server has them. */
void concealed_show_old_and_new(const struct write *write);
