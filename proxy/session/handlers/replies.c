/*
 * Guarantees that the client gets only answers to its own requests. It assumes that the server
 * answers in order (queue.h), and ends the session at any message that does not fit the first
 * reply.
 *
 * Relaying each CommandComplete at once is tempting, but in
 *
 *     Execute (an UPDATE that goes over rows_changed), Sync
 *
 * the client would hear of a success that is then undone. So it waits for the statement's last
 * step.
 */
#include <inttypes.h>
#include <stdio.h>

#include "proxy/session/handlers/handlers.h"

static const struct message no_data = {.type = WIRE_NO_DATA};

static void relay(struct frontend *frontend, const struct message *message)
{
    wire_message(&frontend->client->out, message->type, message->body.next, message->length);
}

/* Whether the reply is about a statement whose result is no business of the client's. */
static bool discards_rows(struct names *names, const struct reply *reply)
{
    const struct reply *run = reply->delivery == COLUMNS ? reply->next : reply;
    if (run->execution)
        return flags_discard_rows(run->execution->flags);
    if (!reply->prepared)
        return false;
    const struct prepared *target = prepared_named_by(names, reply->prepared->ref);
    return flags_discard_rows(ref_statement(reply->prepared->ref)->flags |
                              (target ? ref_statement(target->ref)->flags : 0));
}

static void complete(struct reply_queue *queue)
{
    const struct reply *reply = queue->first;
    bool is_barrier = reply->is_barrier;
    if (reply->ends_execution || reply->request == WIRE_PARSE || !reply->next)
        queue_restart_clock(queue);
    queue_finish(queue, true);
    if (is_barrier)
        queue_lift_barrier(queue);
    batch_invent_replies(queue);
}

/* Fails the transaction at a barrier, in place of all that is held back behind it. */
static void interrupt(struct reply_queue *queue, const struct refusal *refusal,
                      struct execution *execution, struct statement_ref ref)
{
    if (execution) {
        record_refusal(queue->frontend, execution, refusal);
        execution->announced = false;
    }
    struct refusal reason = *refusal;
    CLEANUP(ref_release) struct statement_ref kept = ref_retain(ref);
    bool sync_is_held = queue_abandon_batch(queue);
    queue_failure(queue, &reason, kept);
    queue->last->logged = execution != NULL;
    queue->skipping = true;
    if (sync_is_held)
        batch_sync(queue);
}

static void send_ending(struct frontend *frontend, const struct execution *execution)
{
    struct buf *out = &frontend->client->out;
    if (execution->ending != WIRE_COMMAND_COMPLETE)
        wire_empty(out, execution->ending);
    else
        wire_text(out, WIRE_COMMAND_COMPLETE,
                  execution->tag ? execution->tag : execution->ending_tag);
}

static void finish_execution(struct reply_queue *queue, struct execution *execution)
{
    if (execution->has_barrier)
        limits_check_count(queue->frontend, execution);
    if (execution->overrun) {
        interrupt(queue, execution->overrun, execution, execution->ref);
        return;
    }
    record_execution(queue->frontend, execution, AUDIT_OK, NULL, NULL);
    lookup_note_success(queue->frontend, execution->lookup);
    if (execution->portal) {
        execution->portal->rows = execution->rows;
        execution->portal->bytes = execution->bytes;
    }
    send_ending(queue->frontend, execution);
    complete(queue);

    /* The next statement of a pipeline starts only now. */
    for (struct reply *next = queue->first; next; next = next->next) {
        if (next->execution) {
            next->execution->started_us = queue->frontend->group->now_us;
            break;
        }
    }
}

static void take_ending(struct settings *settings, struct reply *reply,
                        const struct message *message)
{
    struct reply_queue *queue = settings->queue;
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
    } else if (reply->counts_misses && wire_tag_count(tag) == 0) {
        settings->deferral.possible_misses--;
    }
    if (reply->ends_execution)
        finish_execution(queue, execution);
    else
        complete(queue);
}

/* Covers each column's name and type, but not its format, which a portal chooses. */
static uint64_t columns_checksum(struct cursor description)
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

static void take_description(struct names *names, struct reply *reply,
                             const struct message *message)
{
    struct reply_queue *queue = names->queue;
    if (discards_rows(names, reply))
        message = &no_data;
    struct prepared *prepared = reply->prepared;
    if (prepared) {
        uint64_t shape = columns_checksum(message->body);
        if (reply->delivery == COMPARED && shape != prepared->shape) {
            struct refusal refusal;
            refusal_set(&refusal, SQLSTATE_NOT_SUPPORTED, NO_RULE, RESULT_TYPE_CHANGED);
            interrupt(queue, &refusal, NULL, reply->ref);
            return;
        }
        prepared->shape = shape;
        prepared->check_shape = false;
    }
    if (reply->delivery == RELAYED ||
        (reply->delivery == COLUMNS && message->type == WIRE_ROW_DESCRIPTION))
        relay(queue->frontend, message);
    complete(queue);
}

/* The proxy's check may fail ahead of a COMMIT, or a statement in a block that the proxy began. */
static bool rolls_back_first(struct settings *settings)
{
    struct reply_queue *queue = settings->queue;
    bool is_due = settings->deferral.ends_with_batch && queue->status == STATUS_FAILED;
    settings->deferral.ends_with_batch = false;
    settings->deferral.status = queue->status;
    if (is_due) {
        queue_hidden_statement(queue, "ROLLBACK", NO_STATEMENT);
        batch_sync(queue);
        complete(queue);
    }
    return is_due;
}

static void take_ready(struct handlers *handlers, const struct reply *reply, struct cursor body)
{
    struct reply_queue *queue = handlers->queue;
    queue->status = cursor_u8(&body);
    if (queue->status != STATUS_IDLE && queue->status != STATUS_IN_TRANSACTION &&
        queue->status != STATUS_FAILED) {
        batch_violation(queue, "the server sent an unknown transaction status");
        return;
    }
    if (reply->delivery == RELAYED && rolls_back_first(handlers->settings))
        return;
    if (reply->delivery == READING_SETTINGS && !reply->interrupted)
        settings_finish_reading(handlers->settings);
    if (reply->saves_sequences)
        sequences_finish_saving(handlers->settings, !reply->interrupted);
    if (!reply->interrupted)
        handlers->interruptions = 0;
    if (reply->delivery == RELAYED || reply->delivery == SWALLOWED) {
        queue->batch_open = queue->batch_has_run = handlers->executor->batch_has_work = false;
        if (queue->status == STATUS_IDLE)
            pin_end_transaction(queue->backend);
    }
    if (reply->delivery == RELAYED)
        batch_send_ready(queue);
    handlers->batch_finished = reply->delivery != RESETTING;
    if (queue->status == STATUS_IDLE) {
        map_free(&handlers->names->portals, portal_release);
        if (handlers->settings->touched)
            path_end_transaction(handlers->settings);
        handlers->settings->path_is_guessed = false;
        handlers->settings->touched = handlers->settings->encoding_touched = false;
    }
    complete(queue);
}

static void take_parameter(struct settings *settings, const struct message *message)
{
    struct cursor body = message->body;
    const char *name = cursor_text(&body);
    const char *value = cursor_text(&body);
    const struct reply *reply = settings->queue->first;
    if (reply && reply->delivery == PROBING && strcmp(name, "client_encoding") == 0)
        return;
    backend_set_parameter(settings->queue->backend, name, value);
    if (reply && reply->delivery == RESETTING)
        return;
    /* As where the server does not report it, a path that code has set is not the client's. */
    if (!settings->touched && strcmp(name, "search_path") == 0) {
        settings->queue->backend->settings = (struct settings_digest){0};
        return;
    }
    settings_announce_one(settings->frontend, name, value);
    settings_follow_parameters(settings);
    /* A function can change a setting without the template's knowing. */
    settings->changed = true;
}

/* What may answer each request. */
static const char *answers_to(const struct reply *reply)
{
    if (reply_is_own_query(reply))
        return "12TDCZ";
    if (reply->delivery == PROBING)
        return reply->probe ? "1tT" : "12DsC";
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
        return reply->delivery == RELAYED ? "CTDIsGHdc" : "CTDs";
    case WIRE_SYNC:
        return "Z";
    default:
        return "";
    }
}

static void take_answer(struct handlers *handlers, struct reply *reply,
                        const struct message *message)
{
    char type = message->type;
    if (type == WIRE_READY) {
        take_ready(handlers, reply, message->body);
    } else if (reply_is_own_query(reply)) {
        if (type == WIRE_DATA_ROW && reply->delivery == READING_SETTINGS)
            settings_take_row(handlers->settings, message->body);
        else if (type == WIRE_DATA_ROW && reply->saves_sequences)
            sequences_take_row(handlers->settings, message->body);
    } else if (reply->delivery == PROBING) {
        if (confirm_take_answer(handlers->settings, reply, message))
            complete(handlers->queue);
    } else if (type == WIRE_COMMAND_COMPLETE || type == WIRE_EMPTY_QUERY ||
               type == WIRE_PORTAL_SUSPENDED) {
        take_ending(handlers->settings, reply, message);
    } else if (reply->request == WIRE_DESCRIBE && type != WIRE_PARAMETER_DESCRIPTION) {
        take_description(handlers->names, reply, message);
    } else if (type == WIRE_PARAMETER_DESCRIPTION && reply->prepared &&
               reply->prepared->half_described) {
        reply->prepared->half_described = false;
    } else if (type != WIRE_ROW_DESCRIPTION || !discards_rows(handlers->names, reply)) {
        if (reply->delivery == RELAYED && !(reply->execution && reply->execution->overrun))
            relay(handlers->frontend, message);
        if (type == WIRE_COPY_IN)
            handlers->queue->copying_in = true;
        if (reply->request != WIRE_DESCRIBE && reply->request != WIRE_EXECUTE)
            complete(handlers->queue);
    }
}

/* Rows are never kept whole: they are copied to the client as their bytes arrive. */
static void start_rows(struct reply_queue *queue, struct reply *reply, const struct message *first)
{
    bool is_wanted = reply->delivery == RELAYED && !flags_discard_rows(reply->execution->flags);
    size_t admitted = is_wanted ? limits_admit_rows(queue, reply->execution) : 0;
    queue->passing_is_dropped = !admitted;
    queue->passing = admitted ? admitted : WIRE_HEADER_BYTES + first->length;
}

static bool pass_rows(struct reply_queue *queue)
{
    struct stream *server = queue->backend->stream;
    struct cursor unread = stream_unread(server);
    size_t length = unread.left < queue->passing ? unread.left : queue->passing;
    if (!queue->passing_is_dropped)
        buf_add(&queue->frontend->client->out, unread.next, length);
    stream_take(server, length);
    queue->passing -= length;
    return length > 0;
}

/* Returns whether anything happened. */
static bool take_reply(struct handlers *handlers)
{
    struct reply_queue *queue = handlers->queue;
    if (queue->passing)
        return pass_rows(queue);
    struct stream *server = queue->backend->stream;
    struct message message;
    enum framing framing = stream_peek(server, &message);
    if (framing == FRAME_NONE)
        return false;

    struct reply *reply = queue->first;
    char type = message.type;
    bool at_any_time = type == WIRE_ERROR || type == WIRE_NOTICE || type == WIRE_NOTIFICATION ||
                       type == WIRE_PARAMETER_STATUS;
    if (framing == FRAME_BROKEN ||
        !(at_any_time || (reply && type && strchr(answers_to(reply), type)))) {
        batch_violation(queue, "the server sent an unexpected message (0x%02X)", (uint8_t)type);
        return false;
    }
    if (((type == WIRE_DATA_ROW || type == WIRE_COPY_DATA) && !reply_is_own_query(reply)) ||
        (type == WIRE_NOTICE && reply &&
         confirm_drops_notice(handlers->settings, reply, message.length))) {
        start_rows(queue, reply, &message);
        return true;
    }
    if (framing == FRAME_PARTIAL)
        return false;

    stream_take(server, WIRE_HEADER_BYTES + message.length);
    if (type == WIRE_ERROR || type == WIRE_NOTICE)
        errors_take(handlers, &message);
    else if (type == WIRE_PARAMETER_STATUS)
        take_parameter(handlers->settings, &message);
    else if (!at_any_time)
        take_answer(handlers, reply, &message);
    return true;
}

void replies_take(struct handlers *handlers)
{
    if (handlers->queue->first && confirm_resume(handlers->settings, handlers->queue->first))
        complete(handlers->queue);
    while (handlers->queue->backend && !handlers->queue->ended &&
           !stream_is_full(handlers->frontend->client) && take_reply(handlers))
        continue;
}
