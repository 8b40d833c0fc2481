/*
 * What a process gives up before it becomes the command.
 *
 * Guarantees that neither the command nor anything it starts can gain a capability, raise a limit
 * or leave the filter. Assumes that the file system is finished, since nothing can be mounted
 * later.
 *
 * Dropping capabilities is not enough: `unshare -Ur` gets them all back in a new user namespace,
 * and with them the kernel's code for mounts and firewalls. So the filter refuses new namespaces.
 */
#pragma once

#include "runner/plan.h"

/* Drops every capability, and every way of gaining one. */
MUST_CHECK bool confine_drop_privileges(struct error *error);
MUST_CHECK bool confine_resources(const struct plan *plan, struct error *error);
/* Loads the seccomp filter. Its notifications arrive on the descriptor numbered `slot`. */
MUST_CHECK bool confine_system_calls(int slot, struct error *error);
