/*
 * Two worlds: the tenant's rows stay the same, other tenants' values change, and the tenant must
 * notice nothing. A private copy cannot show that. It agrees on the rows of
 *
 *   SELECT id FROM staff JOIN generate_series(9, 1, -1) g ON g = id WHERE email LIKE 'p%'
 *
 * and has no say in their order, which can tell how many of everyone's emails start with p.
 *
 * Each world is a database on the scratch server, behind a proxy of its own; the shared database is
 * only read. A difference counts only if the first world, built anew, repeats its answer each time.
 */
#pragma once

#include "prove/copy.h"

/* Sets `was_in_worlds` and `tells_worlds_apart` in the statements, or fails and sets neither. */
MUST_CHECK bool worlds_compare(const struct copy *copy, struct script *scripts, size_t count,
                               struct error *error);
