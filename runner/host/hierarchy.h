/* Finds the cgroup beneath which a run's own is made. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct hierarchy {
    const char *folder;
    bool unified; /* version 2 */
};

/* What the kernel says of this process. */
struct cgroup_tables {
    const char *memberships; /* /proc/self/cgroup */
    const char *mounts;      /* /proc/self/mountinfo */
};

/*
 * `configured` is NULL for the process's own cgroup. Otherwise it is a path as /proc/self/cgroup
 * shows one, or relative to the process's own.
 */
MUST_CHECK bool hierarchy_find(struct arena *arena, const struct cgroup_tables *tables,
                               const char *controller, const char *configured,
                               struct hierarchy *hierarchy, struct error *error);
/* Whether a list separated by commas or white space holds this word. */
bool hierarchy_lists(const char *list, const char *word);
