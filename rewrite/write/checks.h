/* Which of the values that a write stores are checked, and how. */
#pragma once

#include "rewrite/model/write.h"

/* Appends each checked column that a new row leaves out, marked as DEFAULT. */
void checks_add_omitted(const struct write *write, struct row *row);
/* Marks the values in `store->checked`, whose rows have their final length, and lists the keys. */
/* Lets a write's keys point to the rows of an INSERT that follows it. Both have been decided. */
void checks_add_later_parents(const struct write *write, struct write *later);
void checks_choose(const struct write *write, struct store *store);
