/* The calls in progress. Each has a thread, so none holds up another. For the main thread. */
#pragma once

#include "mcp/call.h"

struct calls {
    const struct mcp_server *server;
    struct chain running;
    int finished[2]; /* a pipe; its first end is readable when calls_take() has something */
};

MUST_CHECK bool calls_open(struct calls *calls, const struct mcp_server *server,
                           struct error *error);
/* Cancels what still runs, and waits for it. */
void calls_close(struct calls *calls);

/* Logs in with the call's credential, and answers. On failure the call has its answer already. */
MUST_CHECK bool calls_start(struct calls *calls, struct call *call);
/* A call that has ended, for call_free(); or NULL. */
MUST_CHECK struct call *calls_take(struct calls *calls);
/* Acts on a cancellation, and ignores any other message. */
void calls_heed(const struct calls *calls, const struct call *message);
void calls_cancel_all(const struct calls *calls);
