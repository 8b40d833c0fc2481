/* The kernel's Landlock, for which the C library has no functions. */
#pragma once

#include <linux/landlock.h>

#include "common/error.h"

/* A ruleset that denies this access wherever it is not granted, or -1. */
MUST_CHECK int landlock_deny(uint64_t access);
MUST_CHECK bool landlock_grant(int ruleset, const char *path, uint64_t access);
/* Nothing can be mounted afterwards. */
MUST_CHECK bool landlock_enforce(int ruleset);

/*
 * From Linux 7.1, denies connecting and sending to any Unix socket that was made outside the
 * sandbox. A network namespace does not hold in a socket that has a path, and a read-only mount
 * does not stop connect(). On older kernels there is only view_hide_sockets().
 */
MUST_CHECK bool landlock_deny_outside_sockets(struct error *error);
