/*
 * Guarantees that a session's tenants come from a token whose password was proven, from a JWT that
 * a configured issuer signed, or from the sandbox whose listener it reached, and from nothing else.
 * It assumes that only a runner can hand listeners over (common/handoff.h).
 *
 * A token's claims are read as soon as its user name arrives, but anyone can send a user name.
 * Checking them then would also miss
 *
 *     StartupMessage, [rowfence revoke], SASLInitialResponse, SASLResponse
 *
 * so they are checked after the proof, and again for as long as the session lasts.
 */
#pragma once

#include "proxy/worker/client.h"

/* The last two are NULL unless it came to a sandbox's listener. */
void admit_open(struct worker *worker, const struct peer *peer, const struct handoff *sandbox,
                struct chain *sandbox_clients);
void admit_advance(struct client *client);
/* Wakes the logins whose issuer's keys have been fetched. */
void admit_wake_waiting(struct worker *worker);
/* Whether its claims still hold. */
MUST_CHECK bool admit_check(const struct client *client, int64_t wall_us, bool thoroughly,
                            struct refusal *refusal);
void admit_refuse(struct client *client, const struct refusal *refusal);
void admit_free_secrets(struct worker *worker);
