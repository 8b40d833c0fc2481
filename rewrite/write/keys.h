/* Which foreign keys and columns of a written table decide whose a row is, or what it points to. */
#pragma once

#include "rewrite/model/write.h"

/* Fills in the write's lists of keys and columns. */
void keys_choose(struct write *write);
/* Whether the values of this column are checked. */
bool keys_cover_column(const struct write *write, const struct column *column);
bool keys_need_short_numbers(const struct write *write, const struct column *column);
bool keys_have_column(struct key_list keys, const struct column *column);
/* Whether the key can point to the rows of this table, itself or as a partition. */
bool keys_points_into(const struct foreign_key *key, const struct relation *relation);
