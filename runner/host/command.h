/* Makes the command line work in the sandbox: its program, and the script that it names. */
#pragma once

#include "runner/plan.h"

MUST_CHECK bool command_plan(struct plan *plan, struct error *error);
