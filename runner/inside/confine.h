/* What a process gives up before it becomes the command. */
#pragma once

#include "runner/plan.h"

/* Drops every capability, and every way of gaining one. */
MUST_CHECK bool confine_drop_privileges(struct error *error);
MUST_CHECK bool confine_resources(const struct plan *plan, struct error *error);
/* Loads the seccomp filter. Its notifications arrive on the descriptor numbered `slot`. */
MUST_CHECK bool confine_system_calls(int slot, struct error *error);
