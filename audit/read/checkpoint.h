/*
 * Where each chain ended when it was last verified. Kept out of an intruder's reach, it shows what
 * a chain alone cannot: that its end was cut off, or that all of it is gone.
 */
#pragma once

#include "audit/store/seal.h"
#include "common/map.h"

/* Both use a map from a chain's path to its struct chain_link, which is for free(). */

/* A file that does not exist yet has no chains. */
MUST_CHECK bool checkpoint_read(const char *path, struct map *links, struct error *error);
MUST_CHECK bool checkpoint_write(const char *path, const struct map *links, struct error *error);

void checkpoint_set(struct map *links, const char *chain, const struct chain_link *link);
