/* The sandbox's first process. */
#pragma once

#include <stdnoreturn.h>

#include "runner/host/streams.h"
#include "runner/inside/control.h"
#include "runner/plan.h"

/* Runs in the new namespaces, on a copy of the runner's memory. */
noreturn void init_main(struct plan *plan, const struct streams *streams, int control);
