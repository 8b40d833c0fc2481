/* Takes a server connection back for a tenant that would otherwise get none. */
#pragma once

#include "proxy/worker/client.h"

/* Ends one session at the most. Call it on each tick. */
void reclaim_connection(const struct worker *worker, const struct pool *pool);
