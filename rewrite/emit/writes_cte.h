#pragma once

#include "rewrite/model/write.h"

/* Has an earlier write return the keys that it wrote, and gives a query for them. */
NEVER_NULL const char *cte_written_parents(struct write *earlier, const struct foreign_key *key);
/* A true condition that first runs each earlier write which locks rows of this table; or NULL. */
const char *cte_wait_for_children(const struct write *write);
