/*
 * `through`: a row is the tenant's if its foreign key points to a row of the tenant's.
 *
 * Guarantees that a row has at most one parent, and cannot outlive it. Assumes that the server
 * enforces the key. Taking any key for that would not do: under one that is NOT VALID, or that an
 * heir lacks, `INSERT INTO projects (id) VALUES (42)` adopts the tasks of a deleted project 42.
 */
#pragma once

#include "policy/catalog.h"

/* Finds a key by its name or one of its columns. Returns why none can give an owner, or NULL. */
const char *through_find_key(struct catalog *catalog, const struct relation *relation,
                             const char *name, const struct foreign_key **found);
/* Sets the relation's `ownership`. The key's parent must have its own, so no chain is a cycle. */
void own_through_key(struct catalog *catalog, struct relation *relation,
                     const struct foreign_key *key);
/* Whether a descendant has a validated key like this one. INHERITS passes on none. */
bool through_key_binds(const struct relation *child, const struct foreign_key *key);
