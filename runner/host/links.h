/*
 * Follows the symbolic links on the way to a share, and on the way to its place in the sandbox.
 *
 * Guarantees that no link in a writable share or in storage_dir decides what is mounted, or where.
 * Assumes that `writable` in the plan is complete, and that mounting follows no link
 * (kernel_open_place).
 *
 * realpath() would be shorter. But under `--rw project --ro project/data`, one run could replace
 * `data` with a link to ~/.ssh, and the next run would be given that.
 */
#pragma once

#include "runner/plan.h"

/* The real path of a path of the host, or NULL. */
MUST_CHECK const char *links_follow_on_host(struct plan *plan, const char *path,
                                            struct error *error);
/* Where an absolute path leads among the plan's binds, even if nothing is there; or NULL. */
MUST_CHECK const char *links_follow_inside(struct plan *plan, const char *path,
                                           struct error *error);
