/* Who the sandbox is on the host. */
#pragma once

#include "runner/plan.h"

/* Maps the sandbox's one user and group to the plan's. */
MUST_CHECK bool identity_map(const struct plan *plan, pid_t init, struct error *error);

/*
 * A sandbox that root starts runs as a user who owns nothing. This opens what it was given as
 * mounts on which that user counts as the owner, where the file system allows it.
 */
void identity_open_shares(struct plan *plan);
