/* The listeners that runners have lent, and the threads that serve them. For the main thread. */
#pragma once

#include <event2/event.h>

#include "gateway/service.h"

struct loans;
MUST_CHECK struct loans *loans_open(struct event_base *base, struct service *service,
                                    struct error *error);
/* Takes a runner's connection, on which its handoff will arrive. */
void loans_add(struct loans *loans, int connection);
/* Ends the loans of revoked tenants, and retries what failed for lack of descriptors. */
void loans_review(struct loans *loans);
void loans_end_all(struct loans *loans, const char *why);
/* Whether every loan has ended and every thread has finished, as loans_close() needs. */
bool loans_are_settled(const struct loans *loans);
void loans_close(struct loans *loans);
