/*
 * Builds the sandbox's file system. Call these in order.
 *
 * Guarantees that nothing of the host's files can be reached but the plan's binds, and that only
 * BIND_WRITE and BIND_STORAGE can be written. Assumes new user and mount namespaces, and
 * targets without symbolic links (host/links.h): one that has a link fails.
 *
 * Attaching the binds before leaving the host is the usual order. But a share may hold the link
 * `data -> /etc`, and a bind whose target lies below it would then be placed by the host's /etc.
 */
#pragma once

#include "runner/plan.h"

MUST_CHECK bool rootfs_open_binds(struct plan *plan, struct error *error);
/* Makes an empty root the working folder. */
MUST_CHECK bool rootfs_begin(struct error *error);
/* The kernel allows this only while the host's /proc is in sight. */
MUST_CHECK bool rootfs_mount_proc(struct error *error);
/* Leaves the host's file system for good, and fills the new one. */
MUST_CHECK bool rootfs_finish(struct plan *plan, struct error *error);

/* The text of the symbolic link that every sandbox has at this path, or NULL. */
const char *rootfs_own_link(const char *path);
/* Adds MOUNT_ATTR_* restrictions to the one mount at `path`. */
MUST_CHECK bool rootfs_restrict(const char *path, uint64_t restrictions);
