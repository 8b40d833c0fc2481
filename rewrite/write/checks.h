/* Which of the values that a write stores are checked, and how. */
#pragma once

#include "rewrite/model/write.h"

/* Appends each checked column that a new row leaves out, marked as DEFAULT. */
void checks_add_omitted(const struct write *write, struct row *row);
/* Marks the values in `store->checked`, whose rows have their final length, and lists the keys. */
void checks_choose(const struct write *write, struct store *store);
