/*
 * The kernel takes a sandbox's processes and mounts away with the runner, but not its cgroups. The
 * janitor is a process that removes them if the runner dies before it can.
 */
#pragma once

#include "runner/host/cgroup.h"

/* A run's cgroup is named by this and the run id. */
#define JANITOR_PREFIX "rowfence-"
/* Where the runner and the janitor stay while the runner's own cgroup has to be empty. */
#define JANITOR_LODGING "rowfence.runner"

MUST_CHECK bool janitor_start(struct cgroup *cgroup, struct error *error);
/* Removes the cgroups of earlier runs whose janitors were killed along with them. */
void janitor_sweep(const struct cgroup *cgroup);
/* Removes this run's, and ends the janitor. */
void janitor_finish(const struct cgroup *cgroup);
