#include "mcp/call.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "common/clock.h"

enum {
    TICK_MS = 100
};

struct call *call_new(const struct mcp_server *server)
{
    struct call *call = xmalloc(sizeof *call);
    *call = (struct call){.server = server,
                          .method = "",
                          .session = "",
                          .hangup = -1,
                          .cancelled = -1,
                          .deadline_us = clock_steady_us() + server->options->timeout_us,
                          .status = CALL_ACCEPTED};
    return call;
}

void call_free(struct call *call)
{
    json_decref(call->message);
    credential_free(&call->credential);
    close_at(&call->hangup);
    close_at(&call->cancelled);
    buf_free(&call->answer);
    arena_free(&call->arena);
    free(call);
}

void call_cancel(const struct call *call)
{
    eventfd_write(call->cancelled, 1);
}

bool call_is_cancelled(const struct call *call)
{
    return poll(&(struct pollfd){.fd = call->cancelled, .events = POLLIN}, 1, 0) > 0;
}

bool call_wait(const struct call *call, struct pollfd *watched, size_t count, struct error *error)
{
    assert(count <= CALL_MAX_WATCHED);
    struct pollfd all[2 + CALL_MAX_WATCHED] = {{.fd = call->cancelled, .events = POLLIN},
                                               {.fd = call->hangup, .events = POLLRDHUP}};
    for (size_t i = 0; i < count; i++)
        all[2 + i] = (struct pollfd){.fd = watched[i].fd, .events = watched[i].events};
    poll(all, 2 + count, TICK_MS);
    for (size_t i = 0; i < count; i++)
        watched[i].revents = all[2 + i].revents;
    if (all[0].revents || all[1].revents)
        return error_set(error, "the call was cancelled");
    return clock_steady_us() < call->deadline_us ||
           error_set(error, "the call took longer than its %g s, and was stopped",
                     (double)call->server->options->timeout_us / 1e6);
}
