/* Builds the sandbox's file system. Call these in order. */
#pragma once

#include "runner/plan.h"

MUST_CHECK bool rootfs_open_binds(struct plan *plan, struct error *error);
/* Makes an empty root the working folder. */
MUST_CHECK bool rootfs_begin(struct error *error);
/* The kernel allows this only while the host's /proc is in sight. */
MUST_CHECK bool rootfs_mount_proc(struct error *error);
/* Leaves the host's file system for good, and fills the new one. */
MUST_CHECK bool rootfs_finish(struct plan *plan, struct error *error);

/* Adds MOUNT_ATTR_* restrictions to the one mount at `path`. */
MUST_CHECK bool rootfs_restrict(const char *path, uint64_t restrictions);
