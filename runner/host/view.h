/*
 * Decides which parts of the host a sandbox sees.
 *
 * Guarantees that no share shows the configuration, state_dir or a secret's file. Assumes that the
 * host does not move or hard-link those while a run starts.
 *
 * Masking a secret inside a writable share is tempting, but after `mv config old` the next run
 * would mask a path at which the secret no longer is. Such a share is refused.
 */
#pragma once

#include "runner/plan.h"

void view_add(struct plan *plan, enum bind_kind kind, const char *source, const char *target);
/* Whether the sandbox already has this path of the host, at the same place. */
bool view_shows(const struct plan *plan, const char *path);
/* Whether any part of the host is at this path of the sandbox. */
bool view_covers(const struct plan *plan, const char *path);

void view_add_system(struct plan *plan);
MUST_CHECK bool view_add_shares(struct plan *plan, struct error *error);
/* Once all binds are added, moves each to where the links on the way to its target lead. */
MUST_CHECK bool view_settle(struct plan *plan, struct error *error);
/* Call last. Masks each secret that lies in a read-only mount, and refuses any other overlap. */
MUST_CHECK bool view_hide_secrets(struct plan *plan, struct error *error);
/* Masks each Unix socket in a shared folder on which a process of the host is waiting now. */
MUST_CHECK bool view_hide_sockets(struct plan *plan, struct error *error);
