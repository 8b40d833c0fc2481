#include "proxy/session/driver/session.h"

#include <assert.h>
#include <stdlib.h>

#include "proxy/session/handlers/handlers.h"

/* Each layer's state. A layer is given pointers to those below it, and to no other. */
struct session {
    struct frontend frontend;
    struct reply_queue queue;
    struct settings settings;
    struct names names;
    struct executor executor;
    struct handlers handlers;
    uint64_t cancel_key;
    bool greeted;
};

struct session *session_new(const struct session_start *start, struct refusal *refusal)
{
    struct session *session = xmalloc(sizeof *session);
    struct frontend *frontend = &session->frontend;
    struct reply_queue *queue = &session->queue;
    struct settings *settings = &session->settings;
    *session = (struct session){
        .frontend = {.group = start->group,
                     .host = start->group->host,
                     .context = start->context,
                     .client = start->client,
                     .claims = start->claims,
                     .limits = start->limits,
                     .id = ++start->group->last_id,
                     .memory = start->memory,
                     .encoding = encoding_utf8,
                     .epoch = 1},
        .queue = {.frontend = frontend, .status = STATUS_IDLE},
        .settings = {.frontend = frontend, .queue = queue, .sequences.frontend = frontend},
        .names = {.frontend = frontend, .queue = queue, .settings = settings},
        .executor = {frontend, queue, settings, .names = &session->names},
        .handlers = {frontend, queue, settings, &session->names, .executor = &session->executor},
        .cancel_key = start->cancel_key,
    };
    buf_add(&session->settings.startup, start->settings->data, start->settings->length);
    if (!settings_compute(&session->settings, refusal)) {
        session_free(session);
        return NULL;
    }
    frontend->paused_until_us = frontend->host->charge_server_log(frontend->context, 0);
    const char authentication_ok[4] = {0};
    wire_message(&session->frontend.client->out, WIRE_AUTHENTICATION, authentication_ok, 4);
    return session;
}

void session_free(struct session *session)
{
    batch_abandon_replies(&session->queue, SQLSTATE_CONNECTION_FAILED,
                          "the client left; the outcome is unknown");
    map_free(&session->names.statements, prepared_release);
    map_free(&session->names.portals, portal_release);
    cursors_forget(&session->names);
    dispatch_forget_message(&session->handlers);
    settings_free(&session->settings);
    free(session->frontend.search_path);
    buf_free(&session->queue.held);
    free(session);
}

bool session_has_ended(const struct session *session)
{
    return session->queue.ended;
}

bool session_is_running(const struct session *session)
{
    return session->queue.first;
}

bool session_is_idle(const struct session *session)
{
    return queue_is_idle(&session->queue);
}

int64_t session_silent_since(const struct session *session)
{
    bool is_busy = session->queue.first || session->frontend.waiting != WAITS_FOR_NOTHING;
    return is_busy ? session->frontend.group->now_us : session->queue.clock_us;
}

void session_end(struct session *session, const struct refusal *reason)
{
    batch_end_session(&session->queue, reason);
}

void session_check_time(struct session *session)
{
    limits_check_time(&session->queue);
}

void session_rewritten(struct session *session, struct template *template)
{
    if (session->frontend.waiting == WAITS_FOR_TEMPLATE) {
        query_text_take_template(&session->frontend, template);
    } else if (template) {
        session_reject(session, template->refusal);
        template_release(template);
    } else {
        session->frontend.waiting = WAITS_FOR_NOTHING;
    }
}

void session_attach(struct session *session, struct backend *backend)
{
    queue_attach(&session->queue, backend);
    /* At once, or the connection's last session could go on before its values are saved. */
    (void)!ready_connection(&session->settings);
}

void session_reject(struct session *session, const struct refusal *refusal)
{
    session->frontend.waiting = WAITS_FOR_NOTHING;
    session->frontend.checked_bytes = 0;
    if (!session->greeted) {
        batch_end_session(&session->queue, refusal);
        return;
    }
    free(session->handlers.rejection);
    session->handlers.rejection = refusal_copy(refusal);
}

static void greet(struct session *session)
{
    struct buf *out = &session->frontend.client->out;
    size_t mark = wire_begin(out, WIRE_BACKEND_KEY);
    buf_add_u64(out, session->cancel_key);
    wire_end(out, mark);
    batch_send_ready(&session->queue);
    session->greeted = true;
    session->handlers.batch_finished = true;
}

bool session_greet_early(struct session *session, const struct buf *parameters)
{
    if (session->greeted || session->frontend.waiting != WAITS_FOR_BACKEND)
        return false;
    session->frontend.host->withdraw(session->frontend.context);
    session->frontend.waiting = WAITS_FOR_NOTHING;

    /* In the client's spelling for now. The server's follows with the first statement. */
    AUTO_BUF struct buf expected = {0};
    for (struct pair pair = {0}; pairs_next(parameters, &pair);) {
        bool abridged = strcmp(pair.name, "DateStyle") == 0;
        const char *own = pairs_get(&session->settings.current, pair.name, pair.value);
        pairs_add(&expected, pair.name, abridged && strcasecmp(own, "ISO") == 0 ? pair.value : own);
    }
    const struct encoding *encoding = encoding_in_effect(
        pairs_get(&expected, "client_encoding", ""), pairs_get(&expected, "server_encoding", ""));
    session->frontend.encoding = encoding ? encoding : encoding_utf8;
    if (session->frontend.encoding == encoding_utf8)
        pairs_put(&expected, "client_encoding", "UTF8");
    settings_announce(&session->frontend, &expected);
    greet(session);
    return true;
}

void session_cancel(struct session *session)
{
    const struct reply *running = session->queue.first;
    bool resetting = running && running->delivery == RESETTING;
    if (session->queue.ended || !session->greeted)
        return;
    if (session->frontend.waiting != WAITS_FOR_NOTHING || resetting) {
        if (session->frontend.waiting != WAITS_FOR_NOTHING)
            session->frontend.host->withdraw(session->frontend.context);
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_CANCELLED, NO_RULE,
                    "canceling statement due to user request");
        session_reject(session, &refusal);
    }
    if (running && !reply_is_own_query(running) && !session->queue.backend->cancels_in_flight)
        frontend_cancel(&session->frontend);
}

void session_set_limits(struct session *session, const struct limits *limits)
{
    if (limits->lock_timeout_ms != session->frontend.limits.lock_timeout_ms ||
        limits->statement_timeout_ms != session->frontend.limits.statement_timeout_ms) {
        session->settings.stale = true;
        session->frontend.epoch++;
    }
    session->frontend.limits = *limits;
}

/* Between transactions the connection goes back to the pool, once nothing of ours is left on it. */
static void offer_backend(struct session *session)
{
    struct reply_queue *queue = &session->queue;
    session->handlers.batch_finished = false;
    if (!queue->backend || queue->ended || !queue_between_transactions(queue))
        return;
    queue->backend->drops_staging = copy_leaves_too_much(queue->backend);
    if (session->settings.changed || session->settings.cursors_changed ||
        queue->backend->drops_staging) {
        if (!queue->backend->cancels_in_flight)
            settings_read(&session->settings);
    } else if (!session->settings.holds_cursor) {
        assert(!queue->count && !queue->syncs_owed && !queue->holding);
        cursors_forget(&session->names);
        queue->backend = NULL;
        session->frontend.host->release(session->frontend.context);
    }
}

static void finish_login(struct session *session)
{
    struct reply_queue *queue = &session->queue;
    if (session->frontend.waiting != WAITS_FOR_NOTHING || queue->first)
        return;
    /* The first try may only announce the parameters. */
    if (ready_connection(&session->settings) || (queue->backend && !queue->first && !queue->ended))
        greet(session);
}

void session_advance(struct session *session)
{
    replies_take(&session->handlers);
    if (!session->greeted && !session->queue.ended)
        finish_login(session);
    if (!session->greeted)
        return;
    /* Before the next batch too, or a client that always has one ready would never let go. */
    if (session->handlers.batch_finished || session->settings.changed ||
        session->settings.cursors_changed)
        offer_backend(session);
    while (!session->queue.ended &&
           session->frontend.host->within_log_budget(session->frontend.context) &&
           dispatch_next(&session->handlers))
        batch_invent_replies(&session->queue);
    offer_backend(session);
    if (session->queue.unflushed && !session->queue.ended)
        queue_flush(&session->queue);
}

void session_log_flushed(struct session *session, bool succeeded)
{
    struct reply_queue *queue = &session->queue;
    struct frontend *frontend = &session->frontend;
    bool held_back = frontend->unlogged.any && !succeeded;
    frontend->unlogged.any = false;
    if (!held_back)
        return;
    buf_truncate(&frontend->client->out, frontend->unlogged.from);
    queue->passing = 0;
    bool harmless = !frontend->unlogged.committed && frontend->unlogged.batches == 1 &&
                    queue_between_transactions(queue) && !queue->skipping && !queue->ended;
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_AUDIT_FAILED, "audit",
                "the audit log cannot be written, so the statement's outcome is withheld");
    if (harmless) {
        batch_send_refusal(frontend, &refusal, NULL);
        batch_send_ready(queue);
    } else {
        queue->ended = false;
        batch_end_session(queue, &refusal);
    }
}
