/* One world: the sample with other tenants' values changed, and a proxy in front of it. */
#pragma once

#include "prove/copy.h"
#include "prove/subject.h"
#include "prove/worlds/values.h"

struct world {
    struct prove_options options; /* the user's, but for the proxy's configuration and state */
    struct subject proxy;
    PGconn *direct; /* sees every row, and the proxy's locks */
    int64_t index_count;
};

/* Replaces the last world, which must be closed. */
MUST_CHECK bool world_open(struct world *world, const struct copy *copy, enum change change,
                           struct error *error);
/* Harmless on a zeroed struct, and after world_open() has failed. */
void world_close(struct world *world);
#define AUTO_WORLD CLEANUP(world_close)
