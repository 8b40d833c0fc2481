/* The sandbox's made-up /etc. */
#pragma once

#include "runner/plan.h"

/* On failure errno has the cause. */
MUST_CHECK bool etc_write(const struct plan *plan, struct error *error);
