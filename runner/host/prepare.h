/* Makes a sandbox's plan from the request and what the host has. */
#pragma once

#include "runner/plan.h"

/* A plan that shows the system alone. */
void plan_init(struct plan *plan, const struct run_request *request);
/* Adds all that the request asks for. */
MUST_CHECK bool plan_complete(struct plan *plan, const char *run, struct error *error);
void plan_free(struct plan *plan);
