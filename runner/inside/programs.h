/* The list of programs that may be executed. */
#pragma once

#include "runner/inside/control.h"
#include "runner/plan.h"

/* Does nothing without a list. Call inside the finished root, with the command's environment. */
MUST_CHECK bool programs_restrict(struct plan *plan, enum stage *stage, struct error *error);
