/* Matches what the server sends with the replies that are owed. */
#include <inttypes.h>
#include <stdio.h>

#include "proxy/session/internal.h"

static void relay(struct session *session, const struct message *message)
{
    wire_message(&session->client->out, message->type, message->body.next, message->length);
}

void replies_invent(struct session *session)
{
    while (session->first_reply && session->first_reply->delivery == INVENTED) {
        bool parse = session->first_reply->request == WIRE_PARSE;
        wire_empty(&session->client->out, parse ? WIRE_PARSE_COMPLETE : WIRE_CLOSE_COMPLETE);
        queue_finish(session, true);
    }
}

static void complete(struct session *session)
{
    const struct reply *reply = session->first_reply;
    bool gate = reply->gate;
    if (reply->ends_execution || reply->request == WIRE_PARSE || !reply->next)
        limits_restart_clock(session);
    queue_finish(session, true);
    if (gate)
        queue_open_gate(session);
    replies_invent(session);
}

/* Fails the transaction at a gate, in place of all that is held back behind it. */
static void interrupt(struct session *session, const struct refusal *refusal,
                      struct execution *execution, struct statement_ref ref)
{
    if (execution) {
        record_refusal(session, execution, refusal);
        execution->announced = false;
    }
    struct refusal reason = *refusal;
    CLEANUP(ref_release) struct statement_ref kept = ref_retain(ref);
    bool sync_is_held = queue_abandon_batch(session);
    queue_failure(session, &reason, kept);
    session->last_reply->logged = execution != NULL;
    session->skipping = true;
    if (sync_is_held)
        session_sync(session);
}

static void send_ending(struct session *session, const struct execution *execution)
{
    struct buf *out = &session->client->out;
    if (execution->ending != WIRE_COMMAND_COMPLETE)
        wire_empty(out, execution->ending);
    else
        wire_text(out, WIRE_COMMAND_COMPLETE,
                  execution->tag ? execution->tag : execution->ending_tag);
}

static void finish_execution(struct session *session, struct execution *execution)
{
    if (execution->gated)
        limits_check_count(session, execution);
    if (execution->overrun) {
        interrupt(session, execution->overrun, execution, execution->ref);
        return;
    }
    record_execution(session, execution, AUDIT_OK, NULL, NULL);
    lookup_note_success(session, execution->lookup);
    if (execution->portal) {
        execution->portal->rows = execution->rows;
        execution->portal->bytes = execution->bytes;
    }
    send_ending(session, execution);
    complete(session);

    /* The next statement of a pipeline starts only now. */
    for (struct reply *next = session->first_reply; next; next = next->next) {
        if (next->execution) {
            next->execution->started_us = session->group->now_us;
            break;
        }
    }
}

static void take_ending(struct session *session, struct reply *reply, const struct message *message)
{
    struct execution *execution = reply->execution;
    struct cursor body = message->body;
    const char *tag = message->type == WIRE_COMMAND_COMPLETE ? cursor_text(&body) : "";
    if (reply->delivery == RELAYED) {
        execution->ending = message->type;
        size_t length = strnlen(tag, sizeof execution->ending_tag - 1);
        memcpy(execution->ending_tag, tag, length);
        execution->ending_tag[length] = '\0';
        execution->count = wire_tag_count(tag);
    } else if (reply->delivery == COUNTED) {
        execution->count = wire_tag_count(tag);
        char *space = strrchr(execution->ending_tag, ' ');
        if (space)
            snprintf(space, sizeof execution->ending_tag - (size_t)(space - execution->ending_tag),
                     " %" PRId64, execution->count);
    }
    if (reply->ends_execution)
        finish_execution(session, execution);
    else
        complete(session);
}

/* Covers each column's name and type, but not its format, which a portal chooses. */
static uint64_t shape_of(struct cursor description)
{
    uint64_t shape = 1;
    for (unsigned count = cursor_u16(&description); count && !description.failed; count--) {
        const char *name = cursor_text(&description);
        cursor_bytes(&description, 6);
        shape = wire_checksum(name, strlen(name), shape ^ cursor_u32(&description));
        cursor_bytes(&description, 8);
    }
    return shape | 1;
}

static void take_description(struct session *session, struct reply *reply,
                             const struct message *message)
{
    struct prepared *prepared = reply->prepared;
    if (prepared) {
        uint64_t shape = shape_of(message->body);
        if (reply->delivery == COMPARED && shape != prepared->shape) {
            struct refusal refusal;
            refusal_set(&refusal, SQLSTATE_NOT_SUPPORTED, NO_RULE, RESULT_TYPE_CHANGED);
            interrupt(session, &refusal, NULL, reply->ref);
            return;
        }
        prepared->shape = shape;
        prepared->check_shape = false;
    }
    if (reply->delivery == RELAYED ||
        (reply->delivery == COLUMNS && message->type == WIRE_ROW_DESCRIPTION))
        relay(session, message);
    complete(session);
}

static void take_ready(struct session *session, const struct reply *reply, struct cursor body)
{
    session->status = cursor_u8(&body);
    if (session->status != STATUS_IDLE && session->status != STATUS_IN_TRANSACTION &&
        session->status != STATUS_FAILED) {
        session_violation(session, "the server sent an unknown transaction status");
        return;
    }
    if (reply->delivery == READING_SETTINGS && !reply->interrupted)
        settings_finish_reading(session);
    if (!reply->interrupted)
        session->interruptions = 0;
    if (reply->delivery == RELAYED || reply->delivery == SWALLOWED) {
        session->batch_open = session->batch_has_run = session->batch_has_work = false;
        if (session->status == STATUS_IDLE)
            pin_end_transaction(session->backend);
    }
    if (reply->delivery == RELAYED)
        session_send_ready(session);
    session->batch_finished = reply->delivery != RESETTING;
    if (session->status == STATUS_IDLE) {
        map_free(&session->portals, portal_release);
        if (session->settings.touched)
            path_end_transaction(session);
        session->settings.touched = session->settings.encoding_touched = false;
    }
    complete(session);
}

static void take_parameter(struct session *session, const struct message *message)
{
    struct cursor body = message->body;
    const char *name = cursor_text(&body);
    const char *value = cursor_text(&body);
    backend_set_parameter(session->backend, name, value);
    const struct reply *reply = session->first_reply;
    if (reply && reply->delivery == RESETTING)
        return;
    /* As where the server does not report it, a path that code has set is not the client's. */
    if (!session->settings.touched && strcmp(name, "search_path") == 0) {
        session->backend->settings = (struct settings_digest){0};
        return;
    }
    settings_announce_one(session, name, value);
    settings_follow_parameters(session);
    /* A function can change a setting without the template's knowing. */
    session->settings.changed = true;
}

static bool is_own_query(const struct reply *reply)
{
    return reply->delivery == RESETTING || reply->delivery == READING_SETTINGS;
}

/* What may answer each request. */
static const char *answers_to(const struct reply *reply)
{
    if (is_own_query(reply))
        return "12TDCZ";
    switch (reply->refusal ? 0 : reply->request) {
    case WIRE_PARSE:
        return "1";
    case WIRE_BIND:
        return "2";
    case WIRE_CLOSE:
        return "3";
    case WIRE_DESCRIBE:
        return "tTn";
    case WIRE_EXECUTE:
        return reply->delivery == RELAYED ? "CTDIsGHdc" : "CTD";
    case WIRE_SYNC:
        return "Z";
    default:
        return "";
    }
}

static void take_answer(struct session *session, struct reply *reply, const struct message *message)
{
    char type = message->type;
    if (type == WIRE_READY) {
        take_ready(session, reply, message->body);
    } else if (is_own_query(reply)) {
        if (type == WIRE_DATA_ROW && reply->delivery == READING_SETTINGS)
            settings_take_row(session, message->body);
    } else if (type == WIRE_COMMAND_COMPLETE || type == WIRE_EMPTY_QUERY ||
               type == WIRE_PORTAL_SUSPENDED) {
        take_ending(session, reply, message);
    } else if (reply->request == WIRE_DESCRIBE && type != WIRE_PARAMETER_DESCRIPTION) {
        take_description(session, reply, message);
    } else if (type == WIRE_PARAMETER_DESCRIPTION && reply->prepared &&
               reply->prepared->half_described) {
        reply->prepared->half_described = false;
    } else {
        if (reply->delivery == RELAYED && !(reply->execution && reply->execution->overrun))
            relay(session, message);
        if (type == WIRE_COPY_IN)
            session->copying_in = true;
        if (reply->request != WIRE_DESCRIBE && reply->request != WIRE_EXECUTE)
            complete(session);
    }
}

/* Rows are never kept whole: they are copied to the client as their bytes arrive. */
static void start_rows(struct session *session, struct reply *reply, const struct message *first)
{
    size_t admitted = reply->delivery == RELAYED ? limits_admit_rows(session, reply->execution) : 0;
    session->passing_is_dropped = !admitted;
    session->passing = admitted ? admitted : WIRE_HEADER_BYTES + first->length;
}

static bool pass_rows(struct session *session)
{
    struct stream *server = session->backend->stream;
    struct cursor unread = stream_unread(server);
    size_t length = unread.left < session->passing ? unread.left : session->passing;
    if (!session->passing_is_dropped)
        buf_add(&session->client->out, unread.next, length);
    stream_take(server, length);
    session->passing -= length;
    return length > 0;
}

/* Returns whether anything happened. */
static bool take_reply(struct session *session)
{
    if (session->passing)
        return pass_rows(session);
    struct stream *server = session->backend->stream;
    struct message message;
    enum framing framing = stream_peek(server, &message);
    if (framing == FRAME_NONE)
        return false;

    struct reply *reply = session->first_reply;
    char type = message.type;
    bool at_any_time = type == WIRE_ERROR || type == WIRE_NOTICE || type == WIRE_NOTIFICATION ||
                       type == WIRE_PARAMETER_STATUS;
    if (framing == FRAME_BROKEN ||
        !(at_any_time || (reply && type && strchr(answers_to(reply), type)))) {
        session_violation(session, "the server sent an unexpected message (0x%02X)", (uint8_t)type);
        return false;
    }
    if ((type == WIRE_DATA_ROW || type == WIRE_COPY_DATA) && !is_own_query(reply)) {
        start_rows(session, reply, &message);
        return true;
    }
    if (framing == FRAME_PARTIAL)
        return false;

    stream_take(server, WIRE_HEADER_BYTES + message.length);
    if (type == WIRE_ERROR || type == WIRE_NOTICE)
        errors_take(session, &message);
    else if (type == WIRE_PARAMETER_STATUS)
        take_parameter(session, &message);
    else if (!at_any_time)
        take_answer(session, reply, &message);
    return true;
}

void replies_take(struct session *session)
{
    while (session->backend && !session->ended && !stream_is_full(session->client) &&
           take_reply(session))
        continue;
}
