/*
 * The kernel takes a sandbox's processes and mounts away with the runner, but not its cgroups. The
 * janitor is a process that removes them if the runner dies before it can.
 */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "runner/options.h"

/* A controller has the number of the limit that it enforces. */
enum {
    CGROUP_CONTROLLERS = LIMIT_TASKS + 1
};

/* A run's cgroup is named by this and the run id. */
#define JANITOR_PREFIX "rowfence-"
/* Where the runner and the janitor stay while the runner's own cgroup has to be empty. */
#define JANITOR_LEAF "rowfence.runner"

struct janitor {
    const char *name;                        /* of the run's cgroups */
    const char *parents[CGROUP_CONTROLLERS]; /* the folders that hold them, or NULL */
    const char *vacated; /* the runner's own cgroup, when it had to step down out of it */
    pid_t process;
    int lifeline[2]; /* a pipe whose end tells the janitor that the runner has died */
};

MUST_CHECK bool janitor_start(struct janitor *janitor, struct error *error);
/* Removes the cgroups of earlier runs whose janitors were killed along with them. */
void janitor_sweep(const struct janitor *janitor);
/* Removes this run's, and ends the janitor. */
void janitor_finish(const struct janitor *janitor);
