/* The rate limit. It is counted in state_dir, so it holds across runs, gateways and restarts. */
#pragma once

#include "common/error.h"
#include "gateway/options.h"

/*
 * Counts a call at wall-clock time, unless the tenant has already made the API's number of calls
 * within its window. `wait_us` is 0 for a call that may go ahead, or the time until one may.
 */
MUST_CHECK bool rate_take(const char *state_dir, const struct api *api, const char *tenant,
                          int64_t (*now_us)(void), int64_t *wait_us, struct error *error);
