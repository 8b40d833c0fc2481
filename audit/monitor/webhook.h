/* Posts alerts on a thread of its own, so that a slow receiver holds up nothing. */
#pragma once

#include "common/error.h"

struct webhook;
MUST_CHECK struct webhook *webhook_start(struct error *error);
/* Gives what is still queued a moment to go out. Takes NULL. */
void webhook_stop(struct webhook *webhook);

/* Copies both, and never waits. */
void webhook_post(struct webhook *webhook, const char *url, const char *json);
/* How many were given up on. */
uint64_t webhook_failures(const struct webhook *webhook);
