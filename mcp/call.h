/* One message from a client, from its arrival to its answer. One thread at a time works on it. */
#pragma once

#include <jansson.h>
#include <poll.h>
#include <pthread.h>

#include "common/chain.h"
#include "mcp/credential.h"
#include "mcp/proxy_link.h"
#include "mcp/slots.h"

enum {
    CALLS_MAX = 512,
    CALLS_MAX_PER_TENANT = 64,
    RUNS_MAX = 16,
    RUNS_MAX_PER_TENANT = 4,
    CALL_MAX_WATCHED = 3,
};

/* What all calls share. */
struct mcp_server {
    const struct mcp_options *options;
    struct proxy_link *link;
    struct own_token *own_token; /* NULL over HTTP */
    unsigned languages;          /* a bit for each that run_code can run; 0 without a sandbox */
    struct slots *call_slots;
    struct slots *run_slots;
};

/* Each has the number of its HTTP status. */
enum call_status {
    CALL_ANSWERED = 200,
    CALL_ACCEPTED = 202, /* there is nothing to answer */
    CALL_MALFORMED = 400,
    CALL_UNAUTHORIZED = 401,
    CALL_NO_METHOD = 404,
    CALL_TOO_MANY = 429,
    CALL_UNAVAILABLE = 503,
};

/* What the proxy says that the credential proved. */
struct rights {
    const char *tenant; /* the first */
    bool has_several;
    bool may_write;
};

struct call {
    const struct mcp_server *server;
    struct arena arena;

    json_t *message; /* it owns the next three */
    json_t *id;      /* NULL unless it is a request */
    const char *method;
    json_t *params;
    bool is_stateless; /* it names its own revision, as requests do from 2026-07-28 on */

    struct credential credential;
    const char *session; /* only a message with the same session and credential can cancel it */
    void *origin;        /* the transport's */
    int hangup;          /* a socket whose closing cancels it, or -1 */
    int cancelled;       /* an eventfd, or -1 */
    int64_t deadline_us;

    PGconn *database;
    struct rights rights;

    enum call_status status;
    struct buf answer; /* JSON on one line, or empty for none */

    /* For calls.c. */
    struct link link;
    pthread_t thread;
    struct calls *calls;
};

NEVER_NULL struct call *call_new(const struct mcp_server *server);
void call_free(struct call *call);

/* Any thread may call these two. */
void call_cancel(const struct call *call);
bool call_is_cancelled(const struct call *call);

/*
 * As poll(), for at most CALL_MAX_WATCHED descriptors; it may return with none ready. Fails once
 * the call is cancelled or out of time.
 */
MUST_CHECK bool call_wait(const struct call *call, struct pollfd *watched, size_t count,
                          struct error *error);
