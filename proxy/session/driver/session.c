#include <stdlib.h>

#include "common/utf8.h"
#include "proxy/session/internal.h"

void session_group_free(struct session_group *group)
{
    buf_free(&group->sql);
    buf_free(&group->key);
    buf_free(&group->shape);
    buf_free(&group->rewritten);
    buf_free(&group->spans);
}

struct session *session_new(const struct session_start *start, struct refusal *refusal)
{
    struct session *session = xmalloc(sizeof *session);
    *session = (struct session){
        .group = start->group,
        .host = start->group->host,
        .context = start->context,
        .client = start->client,
        .claims = start->claims,
        .limits = start->limits,
        .id = ++start->group->last_id,
        .cancel_key = start->cancel_key,
        .memory = start->memory,
        .encoding = encoding_utf8,
        .epoch = 1,
        .status = STATUS_IDLE,
    };
    buf_add(&session->settings.startup, start->settings->data, start->settings->length);
    if (!settings_compute(session, refusal)) {
        session_free(session);
        return NULL;
    }
    const char authentication_ok[4] = {0};
    wire_message(&session->client->out, WIRE_AUTHENTICATION, authentication_ok, 4);
    return session;
}

/* Logs what was under way, since the client will never hear how it ended. */
static void abandon_replies(struct session *session, const char *sqlstate, const char *reason)
{
    bool first = true;
    while (session->first_reply) {
        const struct reply *reply = session->first_reply;
        if (reply->ends_execution && (first || reply->execution->announced))
            record_execution(session, reply->execution, AUDIT_FAILED, sqlstate, reason);
        first = first && !reply->ends_execution;
        queue_finish(session, false);
    }
}

void session_free(struct session *session)
{
    abandon_replies(session, SQLSTATE_CONNECTION_FAILED, "the client left; the outcome is unknown");
    map_free(&session->statements, prepared_release);
    map_free(&session->portals, portal_release);
    dispatch_forget_message(session);
    settings_free(&session->settings);
    buf_free(&session->held);
    free(session);
}

struct refusal *refusal_copy(const struct refusal *refusal)
{
    return memcpy(xmalloc(sizeof *refusal), refusal, sizeof *refusal);
}

void session_end(struct session *session, const struct refusal *reason)
{
    if (session->ended)
        return;
    session->ended = true;
    /* In the middle of a row, the error would be taken for the rest of it. */
    if (!session->passing || session->passing_is_dropped)
        report_refusal(&session->client->out, "FATAL", reason, 0, session->encoding);
    if (session->backend && session->first_reply)
        session->host->cancel(session->context);
    abandon_replies(session, reason->sqlstate, reason->message);
    session->host->record_end(session->context, reason);
}

void session_violation(struct session *session, const char *format, ...)
{
    AUTO_BUF struct buf message = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_PROTOCOL, "protocol", "%s", message.data);
    session_end(session, &reason);
}

bool session_has_ended(const struct session *session)
{
    return session->ended;
}

bool session_is_running(const struct session *session)
{
    return session->first_reply;
}

bool session_is_between_transactions(const struct session *session)
{
    return session->status == STATUS_IDLE && !session->batch_open && !session->first_reply;
}

bool session_is_idle(const struct session *session)
{
    return session_is_between_transactions(session) && session->waiting == WAITS_FOR_NOTHING;
}

void session_send_ready(struct session *session)
{
    const char status = (char)session->status;
    wire_message(&session->client->out, WIRE_READY, &status, 1);
    session->unlogged.batches++;
}

void session_send_refusal(struct session *session, const struct refusal *refusal,
                          const struct query_text *query)
{
    size_t position = 0;
    if (query && refusal->offset >= 0 && (size_t)refusal->offset <= query->length)
        position = utf8_count(query->sql, (size_t)refusal->offset) + 1;
    report_refusal(&session->client->out, "ERROR", refusal, position, session->encoding);
}

enum outcome session_refuse(struct session *session, const struct refusal *refusal,
                            struct statement_ref ref)
{
    session->skipping = true;
    if (session_is_between_transactions(session)) {
        record_refusal(session, &(struct execution){.ref = ref, .count = -1}, refusal);
        session_send_refusal(session, refusal, ref.query);
    } else {
        queue_failure(session, refusal, ref);
    }
    return DONE;
}

void session_sync(struct session *session)
{
    session->skipping = false;
    if (!session->batch_open) {
        session_send_ready(session);
        return;
    }
    wire_empty(queue_outbox(session), WIRE_SYNC);
    queue_expect(session, WIRE_SYNC, RELAYED);
}

void session_attach(struct session *session, struct backend *backend)
{
    session->backend = backend;
    session->waiting = WAITS_FOR_NOTHING;
    limits_restart_clock(session);
}

bool session_has_backend(struct session *session)
{
    if (!session->backend) {
        struct backend *backend = session->host->acquire(session->context);
        if (!backend) {
            session->waiting = WAITS_FOR_BACKEND;
            return false;
        }
        session_attach(session, backend);
    }
    if (!session_is_between_transactions(session))
        return true;
    reset_for_session(session);
    if (settings_reset_connection(session))
        return false;
    if (session->parameters_checksum != session->backend->parameters_checksum) {
        settings_announce(session, &session->backend->parameters);
        settings_follow_parameters(session);
        return false; /* since the text may now have to be read otherwise */
    }
    return true;
}

void session_reject(struct session *session, const struct refusal *refusal)
{
    session->waiting = WAITS_FOR_NOTHING;
    session->checked_bytes = 0;
    if (!session->greeted) {
        session_end(session, refusal);
        return;
    }
    free(session->rejection);
    session->rejection = refusal_copy(refusal);
}

static void greet(struct session *session)
{
    struct buf *out = &session->client->out;
    size_t mark = wire_begin(out, WIRE_BACKEND_KEY);
    buf_add_u64(out, session->cancel_key);
    wire_end(out, mark);
    session_send_ready(session);
    session->greeted = true;
    session->batch_finished = true;
}

bool session_greet_early(struct session *session, const struct buf *parameters)
{
    if (session->greeted || session->waiting != WAITS_FOR_BACKEND)
        return false;
    session->host->withdraw(session->context);
    session->waiting = WAITS_FOR_NOTHING;

    /* In the client's spelling for now. The server's follows with the first statement. */
    AUTO_BUF struct buf expected = {0};
    for (struct pair pair = {0}; pairs_next(parameters, &pair);) {
        bool abridged = strcmp(pair.name, "DateStyle") == 0;
        const char *own = pairs_get(&session->settings.current, pair.name, pair.value);
        pairs_add(&expected, pair.name, abridged && strcasecmp(own, "ISO") == 0 ? pair.value : own);
    }
    const struct encoding *encoding = encoding_in_effect(
        pairs_get(&expected, "client_encoding", ""), pairs_get(&expected, "server_encoding", ""));
    session->encoding = encoding ? encoding : encoding_utf8;
    if (session->encoding == encoding_utf8)
        pairs_put(&expected, "client_encoding", "UTF8");
    settings_announce(session, &expected);
    greet(session);
    return true;
}

void session_cancel(struct session *session)
{
    const struct reply *running = session->first_reply;
    bool resetting = running && running->delivery == RESETTING;
    if (session->ended || !session->greeted)
        return;
    if (session->waiting != WAITS_FOR_NOTHING || resetting) {
        if (session->waiting != WAITS_FOR_NOTHING)
            session->host->withdraw(session->context);
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_CANCELLED, NO_RULE,
                    "canceling statement due to user request");
        session_reject(session, &refusal);
    }
    if (running && !resetting && running->delivery != READING_SETTINGS &&
        !session->backend->cancels_in_flight)
        session->host->cancel(session->context);
}

void session_set_limits(struct session *session, const struct limits *limits)
{
    if (limits->lock_timeout_ms != session->limits.lock_timeout_ms) {
        session->settings.stale = true;
        session->epoch++;
    }
    session->limits = *limits;
}

/* Between transactions the connection goes back to the pool, once nothing of ours is left on it. */
static void offer_backend(struct session *session)
{
    session->batch_finished = false;
    if (!session->backend || session->ended || !session_is_between_transactions(session))
        return;
    if (session->settings.changed || session->cursors_changed) {
        if (!session->backend->cancels_in_flight)
            settings_read(session);
    } else if (!session->holds_cursor) {
        session->backend = NULL;
        session->host->release(session->context);
    }
}

static void finish_login(struct session *session)
{
    if (session->waiting != WAITS_FOR_NOTHING || session->first_reply)
        return;
    /* The first try may only announce the parameters. */
    if (session_has_backend(session) ||
        (session->backend && !session->first_reply && !session->ended))
        greet(session);
}

void session_advance(struct session *session)
{
    replies_take(session);
    if (!session->greeted && !session->ended)
        finish_login(session);
    if (!session->greeted)
        return;
    /* Before the next batch too, or a client that always has one ready would never let go. */
    if (session->batch_finished || session->settings.changed || session->cursors_changed)
        offer_backend(session);
    while (!session->ended && dispatch_next(session))
        replies_invent(session);
    offer_backend(session);
    if (session->unflushed && !session->ended)
        queue_flush(session);
}

void session_log_flushed(struct session *session, bool succeeded)
{
    bool held_back = session->unlogged.any && !succeeded;
    session->unlogged.any = false;
    if (!held_back)
        return;
    buf_truncate(&session->client->out, session->unlogged.from);
    session->passing = 0;
    bool harmless = !session->unlogged.committed && session->unlogged.batches == 1 &&
                    session_is_between_transactions(session) && !session->skipping &&
                    !session->ended;
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_AUDIT_FAILED, "audit",
                "the audit log cannot be written, so the statement's outcome is withheld");
    if (harmless) {
        session_send_refusal(session, &refusal, NULL);
        session_send_ready(session);
    } else {
        session->ended = false;
        session_end(session, &refusal);
    }
}
