/* Takes the client's messages, each when its turn has come. */
#include <stdlib.h>

#include "proxy/session/handlers/handlers.h"

enum {
    MAX_BIND_BYTES = 256 * 1024 * 1024,
    MAX_PARSE_BYTES = MAX_SQL_BYTES + 512 * 1024,
    MAX_SHORT_BYTES = 64 * 1024,
    MAX_REPLIES_OWED = 4096
};

static enum outcome take_sync(struct executor *executor, struct cursor body)
{
    (void)body;
    batch_sync(executor->queue);
    return DONE;
}

/* The server is told to flush whenever the client's input runs dry, so Flush needs nothing. */
static enum outcome take_nothing(struct executor *executor, struct cursor body)
{
    (void)executor;
    (void)body;
    return DONE;
}

static enum outcome take_terminate(struct executor *executor, struct cursor body)
{
    (void)body;
    executor->queue->ended = true;
    return DONE;
}

static enum outcome take_function_call(struct executor *executor, struct cursor body)
{
    (void)body;
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_NOT_SUPPORTED, "function-call",
                "the FunctionCall message is not supported");
    refusal_hint(&refusal, "Call the function from a SELECT.");
    return batch_refuse(executor->queue, &refusal, NO_STATEMENT);
}

struct message_rule {
    enum outcome (*take)(struct executor *executor, struct cursor body);
    size_t most_bytes;
    bool is_batch;      /* by itself, so it ends in a ReadyForQuery */
    bool ends_skipping; /* so it is taken after an error too */
    bool fits_in_copy;
};

/* CopyData is not here: it is never kept whole. */
static const struct message_rule message_rules[128] = {
    [WIRE_QUERY] = {take_query, MAX_SQL_BYTES, .is_batch = true},
    [WIRE_FUNCTION_CALL] = {take_function_call, MAX_SHORT_BYTES, .is_batch = true},
    [WIRE_PARSE] = {take_parse, .most_bytes = MAX_PARSE_BYTES},
    [WIRE_BIND] = {take_bind, .most_bytes = MAX_BIND_BYTES},
    [WIRE_DESCRIBE] = {take_describe, .most_bytes = MAX_SHORT_BYTES},
    [WIRE_EXECUTE] = {take_execute, .most_bytes = MAX_SHORT_BYTES},
    [WIRE_CLOSE] = {take_close, .most_bytes = MAX_SHORT_BYTES},
    [WIRE_FLUSH] = {take_nothing, 0, .fits_in_copy = true},
    [WIRE_SYNC] = {take_sync, 0, .ends_skipping = true, .fits_in_copy = true},
    [WIRE_TERMINATE] = {take_terminate, 0, .ends_skipping = true},
    [WIRE_COPY_DONE] = {take_nothing, 0, .fits_in_copy = true},
    [WIRE_COPY_FAIL] = {take_nothing, MAX_SHORT_BYTES, .fits_in_copy = true},
};

/* Passes on, or drops, what has come of a long message. Any split of COPY data is valid. */
static bool take_incoming(struct handlers *handlers)
{
    struct cursor unread = stream_unread(handlers->frontend->client);
    size_t length = unread.left < handlers->incoming ? unread.left : handlers->incoming;
    if (!length)
        return false;
    if (handlers->incoming_is_copied && handlers->queue->copying_in) {
        if (stream_is_full(handlers->queue->backend->stream))
            return false;
        wire_message(&handlers->queue->backend->stream->out, WIRE_COPY_DATA, unread.next, length);
        handlers->queue->backend->staged_bytes += length;
    }
    stream_take(handlers->frontend->client, length);
    handlers->incoming -= length;
    return true;
}

/* Moves on from a message, whose body may be yet to come. */
static bool pass_over(struct handlers *handlers, const struct message *message)
{
    struct frontend *frontend = handlers->frontend;
    dispatch_forget_message(handlers);
    size_t size = WIRE_HEADER_BYTES + message->length;
    frontend->checked_bytes = frontend->checked_bytes > size ? frontend->checked_bytes - size : 0;
    stream_take(frontend->client, WIRE_HEADER_BYTES);
    handlers->incoming = message->length;
    handlers->incoming_is_copied = message->type == WIRE_COPY_DATA;
    take_incoming(handlers);
    return true;
}

void dispatch_forget_message(struct handlers *handlers)
{
    query_text_release(&handlers->frontend->own);
    query_text_release(&handlers->frontend->aside);
    free(handlers->rejection);
    handlers->rejection = NULL;
    if (handlers->reserved)
        *handlers->frontend->memory -= handlers->reserved;
    handlers->reserved = 0;
}

/* Rejects a message that is too long to wait for, before it has arrived. */
static void check_length(struct handlers *handlers, const struct message *message,
                         const struct message_rule *rule)
{
    if (handlers->rejection || handlers->reserved || message->length <= MAX_SHORT_BYTES)
        return;
    struct refusal refusal;
    if (message->length > rule->most_bytes) {
        refusal_set(&refusal, SQLSTATE_OVER_LIMIT, "message-size",
                    "a message of %zu bytes is over the limit of %zu for its type", message->length,
                    rule->most_bytes);
        refusal_hint(&refusal, "Send less in one statement; COPY has no limit.");
    } else if (frontend_admit_memory(handlers->frontend, message->length, &refusal)) {
        handlers->reserved = message->length;
        *handlers->frontend->memory += handlers->reserved;
        return;
    }
    handlers->rejection = refusal_copy(&refusal);
}

static enum outcome take_request(struct handlers *handlers, const struct message *message,
                                 const struct message_rule *rule)
{
    /* Whether an earlier message failed decides whether this one gets any answer. */
    if (rule->is_batch && handlers->queue->first)
        return AGAIN;
    bool opens_transaction = queue_between_transactions(handlers->queue);
    if (opens_transaction) {
        settings_refresh(handlers->settings);
        deferral_reset(&handlers->settings->deferral);
    }
    if (handlers->frontend->checked_bytes < WIRE_HEADER_BYTES + message->length)
        handlers->frontend->checked_bytes = 0;

    if (handlers->rejection)
        batch_refuse(handlers->queue, handlers->rejection,
                     (struct statement_ref){handlers->frontend->own, SIZE_MAX});
    else if (rule->take(handlers->executor, message->body) == AGAIN)
        return AGAIN;
    if (rule->is_batch && !handlers->queue->syncs_owed)
        batch_sync(handlers->queue);
    if (!handlers->queue->first)
        queue_restart_clock(handlers->queue);
    replay_note(handlers->queue, message, opens_transaction, handlers->rejection);
    return DONE;
}

static bool may_take_request(const struct reply_queue *queue)
{
    if (queue->frontend->waiting != WAITS_FOR_NOTHING || queue->syncs_owed || queue->holding ||
        queue->count >= MAX_REPLIES_OWED || replay_is_full(queue) ||
        stream_is_full(queue->frontend->client) ||
        queue->frontend->group->now_us < queue->frontend->paused_until_us)
        return false;
    /* A cancel that is still on its way would hit whatever ran next. */
    const struct backend *backend = queue->backend;
    return !backend || (!backend->cancels_in_flight && !stream_is_full(backend->stream));
}

/* Ends the session, and returns NULL, when the message has no place in the protocol here. */
static const struct message_rule *rule_for(struct reply_queue *queue, const struct message *message,
                                           enum framing framing)
{
    uint8_t type = (uint8_t)message->type;
    const struct message_rule *rule = &message_rules[type < COUNT_OF(message_rules) ? type : 0];
    bool may_be_long = rule->most_bytes && !rule->fits_in_copy;
    if (!rule->take || (queue->copying_in && !rule->fits_in_copy))
        batch_violation(queue, "unexpected message type 0x%02X", type);
    else if (framing == FRAME_BROKEN || (message->length > rule->most_bytes && !may_be_long))
        batch_violation(queue, "invalid message length");
    return queue->ended ? NULL : rule;
}

bool dispatch_next(struct handlers *handlers)
{
    if (handlers->incoming)
        return take_incoming(handlers);
    if (!handlers->queue->copying_in && !may_take_request(handlers->queue))
        return false;
    struct message message;
    enum framing framing = stream_peek(handlers->frontend->client, &message);
    if (framing == FRAME_NONE)
        return false;
    if (framing != FRAME_BROKEN && message.type == WIRE_COPY_DATA)
        return pass_over(handlers, &message);
    const struct message_rule *rule = rule_for(handlers->queue, &message, framing);
    if (!rule)
        return false;
    if (handlers->queue->skipping && !rule->ends_skipping && !handlers->queue->copying_in)
        return pass_over(handlers, &message);

    check_length(handlers, &message, rule);
    if (handlers->rejection && !handlers->queue->copying_in)
        handlers->frontend->client->wanted = 0;
    else if (framing == FRAME_PARTIAL)
        return false;

    uint64_t told = handlers->settings->parameters_checksum;
    /* As in PostgreSQL, a Flush or a Sync during a copy means nothing. */
    if (handlers->queue->copying_in &&
        (message.type == WIRE_COPY_DONE || message.type == WIRE_COPY_FAIL))
        queue_end_copy(handlers->queue, message.type, message.body);
    else if (!handlers->queue->copying_in && take_request(handlers, &message, rule) == AGAIN)
        return handlers->settings->parameters_checksum != told;
    return pass_over(handlers, &message);
}
