/* The sandbox's network: a loopback interface, and the sockets that the runner takes outside. */
#pragma once

#include "common/descriptors.h"
#include "runner/plan.h"

/* Fills the slots that control.h lists. That of the notifications is only reserved. */
MUST_CHECK bool listeners_open(const struct plan *plan, struct descriptors *sockets,
                               struct error *error);
