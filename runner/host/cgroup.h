/* A run's cgroups, which limit its memory, processor time and tasks. Version 2, or else 1. */
#pragma once

#include "runner/host/hierarchy.h"
#include "runner/host/janitor.h"

struct cgroup_member {
    struct hierarchy parent; /* its folder is NULL when the controller is out of reach */
    int folder;              /* the run's cgroup, or -1 */
    int entrance;            /* version 1: a thread joins by writing "0" to this; else -1 */
};

struct cgroup {
    struct arena arena;
    struct cgroup_member members[CGROUP_CONTROLLERS];
    int unified; /* the run's version 2 cgroup, or -1; one of the members' folders */
    struct janitor janitor;
    struct error problem; /* the first, which is the one to fix first */
};

/*
 * Makes the version 2 cgroup, in which the sandbox has to be born: moving it there would take
 * longer than all the rest of its start. cgroup_remove() must follow.
 */
void cgroup_begin(struct cgroup *cgroup, const struct runner_options *options, const char *run);
/*
 * Makes those of version 1, which a sandbox can enter once it is built. Sets `weak` for each limit
 * that is not enforced, and then returns false with the first cause; the others are in force.
 */
MUST_CHECK bool cgroup_complete(struct cgroup *cgroup, const struct runner_options *options,
                                bool weak[LIMIT_COUNT], struct error *error);
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
/* -1 when the kernel does not say. */
int64_t cgroup_peak_memory(const struct cgroup *cgroup);
/* Also removes those that are empty, which need not wait for the sandbox's first process. */
void cgroup_close(struct cgroup *cgroup);
/* Call after that, once every process in it has ended. */
void cgroup_remove(struct cgroup *cgroup);
