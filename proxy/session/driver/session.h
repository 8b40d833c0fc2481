/*
 * One client's conversation after its login: what it sends is checked, rewritten and passed to a
 * borrowed server connection, and the replies come back as from a private database. It reads and
 * writes streams only. Whatever takes I/O or time, it asks of its host.
 *
 * The client's messages up to a Sync, or one Query, form a batch. A batch is pipelined, but the
 * next one waits for its ReadyForQuery, so the transaction's status is known when a batch starts,
 * and the server connection can pass to another client between any two.
 */
#pragma once

#include "proxy/session/objects/host.h"

struct session_start {
    struct session_group *group;
    void *context;
    struct stream *client;
    const struct claims *claims; /* must outlive the session */
    struct limits limits;
    const struct buf *settings; /* pairs, as the client asked */
    uint64_t cancel_key;
    atomic_size_t *memory; /* what all of the tenant's sessions hold in statements and messages */
};

struct session;

/* NULL when one of the settings is not allowed. */
MUST_CHECK struct session *session_new(const struct session_start *start, struct refusal *refusal);
/* Releases nothing to the host: a server connection that it still holds is not fit for reuse. */
void session_free(struct session *session);

/* Does all that the streams allow. Call it after each of the events below, too. */
void session_advance(struct session *session);

void session_rewritten(struct session *session, struct template *template);
void session_attach(struct session *session, struct backend *backend);
/* Fails the statement that waits for a check or a server connection. */
void session_reject(struct session *session, const struct refusal *refusal);
/* Finishes a login that waits for a server connection, given a new connection's parameters. */
bool session_greet_early(struct session *session, const struct buf *parameters);
void session_cancel(struct session *session);
void session_set_limits(struct session *session, const struct limits *limits);
/* Enforces the time limits. Only needed while it holds a server connection. */
void session_check_time(struct session *session);
/* Call after each flush of the audit log, and before sending the client anything. */
void session_log_flushed(struct session *session, bool succeeded);
/* Sends a fatal error. */
void session_end(struct session *session, const struct refusal *reason);

bool session_has_ended(const struct session *session);
/* Outside any transaction, with nothing under way. */
bool session_is_idle(const struct session *session);
/* Whether the server may still be working for it. */
bool session_is_running(const struct session *session);
/* Since when its server connection has had nothing to do. Now, while it is at work. */
int64_t session_silent_since(const struct session *session);
