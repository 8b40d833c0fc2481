/*
 * A `shared` table that has a `visible_when`: every row is everyone's to read, before the
 * condition narrows that, and no one's to write.
 */
#pragma once

#include "policy/catalog.h"

/* Sets the relation's `ownership`. Returns why it cannot, or NULL. */
const char *own_by_all(struct catalog *catalog, struct relation *relation);
