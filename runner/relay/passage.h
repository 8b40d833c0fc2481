/* One of the sandbox's connections, carried to the remote proxy on a thread of its own. */
#pragma once

#include "common/handoff.h"
#include "runner/options.h"

struct relay {
    const struct runner_options *options;
    const char *state_dir;
    struct handoff handoff;
};

/* Takes the client over. Closes it at once when too many are open. */
void passage_start(const struct relay *relay, int client);
