/* The listeners of running sandboxes, and the threads that serve them. For the main thread. */
#pragma once

#include <event2/event.h>

#include "gateway/service.h"

struct sandboxes;
MUST_CHECK struct sandboxes *sandboxes_open(struct event_base *base, struct service *service,
                                            struct error *error);
/* Takes a runner's connection, on which its handoff will arrive. */
void sandboxes_add(struct sandboxes *sandboxes, int connection);
/* Stops serving revoked tenants, and retries what failed for lack of descriptors. */
void sandboxes_review(struct sandboxes *sandboxes);
void sandboxes_end_all(struct sandboxes *sandboxes, const char *why);
/* Whether no sandbox is served and every thread has finished, as sandboxes_close() needs. */
bool sandboxes_are_settled(const struct sandboxes *sandboxes);
void sandboxes_close(struct sandboxes *sandboxes);
