/*
 * What a write does in the partitions and heirs of the table that it names.
 *
 * Guarantees that whoever follows a write learns of what only a descendant shows. Assumes that a
 * trigger which changes a partition key is meant to. Judging an UPDATE as one is not enough:
 *
 *     UPDATE tickets SET state = 'done'
 *
 * deletes a row from `tickets_open`, which runs the ON DELETE actions of the keys into it.
 */
#pragma once

#include "policy/catalog.h"

void partitions_mark_keys(struct catalog *catalog);

/*
 * A column that this partition or heir generates, and that a write to an ancestor would misjudge by
 * the value which it gives, or by giving none. NULL if there is no such column.
 */
const struct column *descendant_generates_unchecked(const struct relation *table);

/* Whether updating the column of this name can move a row among the table's own partitions. */
bool update_moves_rows(const struct relation *table, const struct column *column);
/*
 * A checked key that some of the table's partitions have and others lack, or NULL. A row that moves
 * brings a value which nothing has kept from pointing to another tenant's row.
 */
const struct foreign_key *move_meets_new_key(const struct relation *table);
/* Whether the keys into this table take a row that moves to another partition as deleted. */
bool move_counts_as_delete(const struct catalog *catalog, const struct relation *table);
/* A key by which a row that leaves this table would tell a concealed value; or NULL. */
const char *move_tied_by(const struct catalog *catalog, const struct relation *table);
