/*
 * The writes of one statement cannot see each other's new rows, and cannot lock a row that another
 * has changed. So where one writes a parent and another its child, they are put in order: the
 * child's write either reads the rows that the parent's has returned, or ends before that begins.
 */
#pragma once

#include "rewrite/write/write.h"

struct queries {
    const char **items;
    size_t count;
};

/* Whether there is an earlier write to the key's parent table. */
bool siblings_write_parents(const struct write *write, const struct foreign_key *key);
/* Adds a query for each such write, which gives the keys that it wrote. */
void siblings_add_parents(const struct write *write, const struct foreign_key *key,
                          struct queries *queries);
/* A true condition that first runs each earlier write which locks rows of this table; or NULL. */
const char *siblings_wait_for_children(const struct write *write);
/* Refuses to read a write without RETURNING, which the server cannot see once one is added. */
void siblings_check_readers(const struct analysis *analysis);
