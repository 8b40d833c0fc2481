/* Plays a script on both sides, each on a new connection, and commits nothing. */
#pragma once

#include "prove/copy.h"
#include "prove/subject.h"

struct tally {
    size_t total; /* of all scripts, for the progress line */
    size_t writes;
};

MUST_CHECK bool session_play(struct copy *copy, const struct subject *subject,
                             const struct script *script, struct tally *tally, struct error *error);
