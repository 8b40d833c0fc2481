/* Plays a script in a world, commits nothing, and notes all that the tenant could observe. */
#pragma once

#include "prove/worlds/world.h"

/* In the order in which they are worth reporting. */
enum aspect {
    ASPECT_SQLSTATE,
    ASPECT_ERROR,
    ASPECT_NOTICES,
    ASPECT_ROWS, /* in any order, and the command tag */
    ASPECT_ORDER,
    ASPECT_GENERATOR,
    ASPECT_LOCKS,
    ASPECT_COUNT,
};

struct observation {
    bool is_wanted; /* given: else the statement runs only if a later one may depend on it */
    bool was_played;
    bool counts; /* it was played, and did not end in a way that may follow other tenants */
    bool is_plan;
    const char *ending; /* the tag or the error, in words */
    uint64_t digests[ASPECT_COUNT];
};

/* `seen` has a place for each statement. */
MUST_CHECK bool transcript_take(const struct copy *copy, const struct world *world,
                                const struct script *script, struct observation *seen,
                                struct error *error);
