/*
 * What a process gives up before it becomes the command.
 *
 * Guarantees that neither the command nor anything it starts can gain a capability, raise a limit
 * or leave the filter. Assumes that it has nothing left to mount or unshare.
 *
 * Dropping capabilities is not enough: `unshare -Ur` gets them all back in a new user namespace,
 * and with them the kernel's code for mounts and firewalls. So the filter refuses new namespaces.
 */
#pragma once

#include "common/descriptors.h"
#include "runner/plan.h"

/* Enters the version 1 cgroups. A process is born in that of version 2. */
MUST_CHECK bool confine_to_cgroups(const struct descriptors *entrances, struct error *error);
/* The capabilities stay for now, because the namespace has no root to change from. */
MUST_CHECK bool confine_to_user(const struct plan *plan, struct error *error);
/* Drops every capability, and every way of gaining one. */
MUST_CHECK bool confine_drop_privileges(struct error *error);
MUST_CHECK bool confine_resources(const struct plan *plan, struct error *error);
/* Loads the seccomp filter. Its notifications arrive on the descriptor numbered `slot`. */
MUST_CHECK bool confine_system_calls(int slot, struct error *error);
