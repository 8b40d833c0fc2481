/* The list of programs that may be executed. */
#pragma once

#include "runner/inside/control.h"
#include "runner/plan.h"

/* Both look programs up on the PATH in `environ`. This one comes after all other mounts. */
MUST_CHECK bool programs_mount(struct plan *plan, struct error *error);
/* Then this one, in the command's process. */
MUST_CHECK bool programs_enforce(struct plan *plan, enum stage *stage, struct error *error);
