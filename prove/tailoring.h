/* Turns the restored schema into the one that the policy describes. Each step takes the target. */
#pragma once

#include "prove/schema.h"

/* Lists in `schema->unmet` the constraints and unique indexes that masked values need not meet. */
MUST_CHECK bool tailor_find_unmet(struct arena *arena, PGconn *source, struct schema *schema,
                                  struct error *error);
/* Before rows are loaded: lets masked columns take any value. */
MUST_CHECK bool tailor_for_masks(PGconn *target, const struct table *table, struct error *error);
/* Last of all: drops hidden columns, and with them the views, indexes and keys that use them. */
MUST_CHECK bool tailor_drop_hidden(PGconn *target, const struct table *table, struct error *error);

/* Whether a row that is copied may point, by this key, to one that is not. */
bool reference_may_dangle(const struct reference *reference);
/* Adds such keys, which the dump leaves out, so that they at least hold for what is written. */
void tailor_add_keys(PGconn *target, const struct table *table);

/*
 * Makes the writes fail that the policy forbids, and the others pass over the rows that transaction
 * `read_only_xid` loaded; 0 if there are none. Triggers and cascades are held to neither.
 */
MUST_CHECK bool tailor_limit_writes(PGconn *target, const struct table *table,
                                    int64_t read_only_xid, struct error *error);
