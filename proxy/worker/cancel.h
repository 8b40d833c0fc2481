/*
 * A CancelRequest comes on a connection of its own, to any worker of any replica. Its key is the
 * session's and never a server's, so it can only ever reach what that session is running.
 */
#pragma once

#include "proxy/worker/client.h"

void cancel_key_assign(struct client *client);
/* The sender's connection closes when the request has reached its session. */
void cancel_route(struct client *sender, uint64_t key, bool was_relayed);
/* The same from any thread, for a connection that it then owns. `sender` may be -1. */
void cancel_post(const struct fleet *fleet, uint64_t key, int sender, bool was_relayed);
