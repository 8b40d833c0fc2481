#include "mcp/calls.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/thread.h"
#include "mcp/database.h"
#include "mcp/protocol.h"

bool calls_open(struct calls *calls, const struct mcp_server *server, struct error *error)
{
    *calls = (struct calls){.server = server};
    json_object_seed(0); /* before there are threads to race for it */
    return (pipe2(calls->finished, O_CLOEXEC) == 0 &&
            fcntl(calls->finished[0], F_SETFL, O_NONBLOCK) == 0) ||
           error_errno(error, "cannot make a pipe");
}

void calls_cancel_all(const struct calls *calls)
{
    CHAIN_EACH(call, &calls->running, struct call, link)
    call_cancel(call);
}

void calls_close(struct calls *calls)
{
    calls_cancel_all(calls);
    CHAIN_EACH(call, &calls->running, struct call, link)
    {
        pthread_join(call->thread, NULL);
        call_free(call);
    }
    close(calls->finished[0]);
    close(calls->finished[1]);
}

static void answer_tenant(struct call *call)
{
    struct slots *slots = call->server->call_slots;
    if (!protocol_is_tool_call(call)) {
        protocol_answer(call);
    } else if (slots_take(slots, call->rights.tenant)) {
        protocol_answer(call);
        slots_give_back(slots, call->rights.tenant);
    } else {
        protocol_refuse(call, CALL_TOO_MANY, "this tenant has too many calls in progress");
    }
}

static void *work(void *context)
{
    struct call *call = context;
    struct error error;
    enum call_status status = database_open(call, &error);
    if (status != CALL_ANSWERED)
        protocol_refuse(call, status, error.message);
    else if (!call->answer.length) /* a malformed message has one, but only for a known caller */
        answer_tenant(call);
    database_close(call);
    if (write(call->calls->finished[1], &call, sizeof call) != sizeof call)
        abort();
    return NULL;
}

bool calls_start(struct calls *calls, struct call *call)
{
    struct error error;
    call->calls = calls;
    call->cancelled = eventfd(0, EFD_CLOEXEC);
    if (calls->running.count >= CALLS_MAX || call->cancelled < 0 ||
        !thread_start(&call->thread, "mcp-call", work, call, &error)) {
        protocol_refuse(call, CALL_UNAVAILABLE, "the server has too many calls in progress");
        return false;
    }
    chain_append(&calls->running, &call->link);
    return true;
}

struct call *calls_take(struct calls *calls)
{
    struct call *call;
    if (read(calls->finished[0], &call, sizeof call) != sizeof call)
        return NULL;
    pthread_join(call->thread, NULL);
    chain_remove(&call->link);
    return call;
}

static bool same_secret(const char *one, const char *other)
{
    return strlen(one) == strlen(other) && CRYPTO_memcmp(one, other, strlen(one)) == 0;
}

/* Ids are the clients' own, and most count from 1, so an id alone would cancel others' calls. */
static bool same_caller(const struct call *one, const struct call *other)
{
    return !one->server->options->http ||
           (same_secret(one->credential.password, other->credential.password) &&
            same_secret(one->session, other->session));
}

void calls_heed(const struct calls *calls, const struct call *message)
{
    const json_t *id = protocol_cancelled_id(message);
    CHAIN_EACH(call, &calls->running, struct call, link)
    {
        if (id && json_equal(id, call->id) && same_caller(call, message))
            call_cancel(call);
    }
}
