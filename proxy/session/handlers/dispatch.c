/* Takes the client's messages, each when its turn has come. */
#include <stdlib.h>

#include "proxy/session/internal.h"

enum {
    MAX_BIND_BYTES = 256 * 1024 * 1024,
    MAX_PARSE_BYTES = MAX_SQL_BYTES + 512 * 1024,
    MAX_SHORT_BYTES = 64 * 1024,
    MAX_REPLIES_OWED = 4096
};

static enum outcome take_sync(struct session *session, struct cursor body)
{
    (void)body;
    session_sync(session);
    return DONE;
}

/* The server is told to flush whenever the client's input runs dry, so Flush needs nothing. */
static enum outcome take_nothing(struct session *session, struct cursor body)
{
    (void)session;
    (void)body;
    return DONE;
}

static enum outcome take_terminate(struct session *session, struct cursor body)
{
    (void)body;
    session->ended = true;
    return DONE;
}

static enum outcome take_function_call(struct session *session, struct cursor body)
{
    (void)body;
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_NOT_SUPPORTED, "function-call",
                "the FunctionCall message is not supported");
    refusal_hint(&refusal, "Call the function from a SELECT.");
    return session_refuse(session, &refusal, (struct statement_ref){0});
}

enum outcome take_malformed(struct session *session)
{
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_PROTOCOL, "protocol", "invalid message format");
    return session_refuse(session, &refusal, (struct statement_ref){0});
}

struct message_rule {
    enum outcome (*take)(struct session *session, struct cursor body);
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
static bool take_incoming(struct session *session)
{
    struct cursor unread = stream_unread(session->client);
    size_t length = unread.left < session->incoming ? unread.left : session->incoming;
    if (!length)
        return false;
    if (session->incoming_is_copied && session->copying_in) {
        if (stream_is_full(session->backend->stream))
            return false;
        wire_message(&session->backend->stream->out, WIRE_COPY_DATA, unread.next, length);
    }
    stream_take(session->client, length);
    session->incoming -= length;
    return true;
}

/* Moves on from a message, whose body may be yet to come. */
static bool pass_over(struct session *session, const struct message *message)
{
    dispatch_forget_message(session);
    size_t size = WIRE_HEADER_BYTES + message->length;
    session->checked_bytes = session->checked_bytes > size ? session->checked_bytes - size : 0;
    stream_take(session->client, WIRE_HEADER_BYTES);
    session->incoming = message->length;
    session->incoming_is_copied = message->type == WIRE_COPY_DATA;
    take_incoming(session);
    return true;
}

void dispatch_end_copy(struct session *session, char type, struct cursor body)
{
    struct buf *out = &session->backend->stream->out;
    wire_message(out, type, body.next, body.left);
    if (session->holding)
        wire_empty(out, WIRE_FLUSH);
    session->copying_in = false;
}

/* As in PostgreSQL, a Flush or a Sync during the copy means nothing. */
static void take_during_copy(struct session *session, const struct message *message)
{
    if (message->type == WIRE_COPY_DONE || message->type == WIRE_COPY_FAIL)
        dispatch_end_copy(session, message->type, message->body);
}

void dispatch_forget_message(struct session *session)
{
    ref_release(&(struct statement_ref){.query = session->planned});
    ref_release(&(struct statement_ref){.query = session->aside});
    session->planned = session->aside = NULL;
    free(session->rejection);
    session->rejection = NULL;
    if (session->reserved)
        *session->memory -= session->reserved;
    session->reserved = 0;
}

/* Rejects a message that is too long to wait for, before it has arrived. */
static void check_length(struct session *session, const struct message *message,
                         const struct message_rule *rule)
{
    if (session->rejection || session->reserved || message->length <= MAX_SHORT_BYTES)
        return;
    struct refusal refusal;
    if (message->length > rule->most_bytes) {
        refusal_set(&refusal, SQLSTATE_OVER_LIMIT, "message-size",
                    "a message of %zu bytes is over the limit of %zu for its type", message->length,
                    rule->most_bytes);
        refusal_hint(&refusal, "Send less in one statement; COPY has no limit.");
    } else if (limits_admit_memory(session, message->length, &refusal)) {
        session->reserved = message->length;
        *session->memory += session->reserved;
        return;
    }
    session->rejection = refusal_copy(&refusal);
}

static enum outcome take_request(struct session *session, const struct message *message,
                                 const struct message_rule *rule)
{
    /* Whether an earlier message failed decides whether this one gets any answer. */
    if (rule->is_batch && session->first_reply)
        return AGAIN;
    bool opens_transaction = session_is_between_transactions(session);
    if (opens_transaction)
        settings_refresh(session);
    if (session->checked_bytes < WIRE_HEADER_BYTES + message->length)
        session->checked_bytes = 0;

    if (session->rejection)
        session_refuse(session, session->rejection,
                       (struct statement_ref){session->planned, SIZE_MAX});
    else if (rule->take(session, message->body) == AGAIN)
        return AGAIN;
    if (rule->is_batch && !session->syncs_owed)
        session_sync(session);
    if (!session->first_reply)
        limits_restart_clock(session);
    replay_note(session, message, opens_transaction);
    return DONE;
}

static bool may_take_request(const struct session *session)
{
    if (session->waiting != WAITS_FOR_NOTHING || session->syncs_owed || session->holding ||
        session->reply_count >= MAX_REPLIES_OWED || stream_is_full(session->client))
        return false;
    /* A cancel that is still on its way would hit whatever ran next. */
    const struct backend *backend = session->backend;
    return !backend || (!backend->cancels_in_flight && !stream_is_full(backend->stream));
}

/* Ends the session, and returns NULL, when the message has no place in the protocol here. */
static const struct message_rule *rule_for(struct session *session, const struct message *message,
                                           enum framing framing)
{
    uint8_t type = (uint8_t)message->type;
    const struct message_rule *rule = &message_rules[type < COUNT_OF(message_rules) ? type : 0];
    bool may_be_long = rule->most_bytes && !rule->fits_in_copy;
    if (!rule->take || (session->copying_in && !rule->fits_in_copy))
        session_violation(session, "unexpected message type 0x%02X", type);
    else if (framing == FRAME_BROKEN || (message->length > rule->most_bytes && !may_be_long))
        session_violation(session, "invalid message length");
    return session->ended ? NULL : rule;
}

bool dispatch_next(struct session *session)
{
    if (session->incoming)
        return take_incoming(session);
    if (!session->copying_in && !may_take_request(session))
        return false;
    struct message message;
    enum framing framing = stream_peek(session->client, &message);
    if (framing == FRAME_NONE)
        return false;
    if (framing != FRAME_BROKEN && message.type == WIRE_COPY_DATA)
        return pass_over(session, &message);
    const struct message_rule *rule = rule_for(session, &message, framing);
    if (!rule)
        return false;
    if (session->skipping && !rule->ends_skipping && !session->copying_in)
        return pass_over(session, &message);

    check_length(session, &message, rule);
    if (session->rejection && !session->copying_in)
        session->client->wanted = 0;
    else if (framing == FRAME_PARTIAL)
        return false;

    uint64_t told = session->parameters_checksum;
    if (session->copying_in)
        take_during_copy(session, &message);
    else if (take_request(session, &message, rule) == AGAIN)
        return session->parameters_checksum != told;
    return pass_over(session, &message);
}
