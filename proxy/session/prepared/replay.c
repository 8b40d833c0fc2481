/*
 * The proxy keeps statements prepared that the client never asked it to. When a migration changes
 * the columns of one, the server fails it, and such a client has no reason to expect that. If the
 * statement opened its transaction nothing has happened yet, so the batch is simply taken again.
 * Later in a transaction, the failure could not be undone, so only a statement that has no columns
 * runs from a kept copy.
 */
#include "proxy/session/prepared/prepared.h"

enum {
    MAX_REPLAY_BYTES = 64 * 1024
};

static bool uses_unasked_statement(const struct reply *reply)
{
    return (reply->request == WIRE_BIND || reply->request == WIRE_DESCRIBE) && reply->kept &&
           !(reply->prepared && reply->prepared->name[0]);
}

bool replay_covers(const struct reply_queue *queue, const struct template_statement *statement)
{
    return statement->flags & STATEMENT_UNIQUE_LOOKUP &&
           (statement->flags & STATEMENT_RETURNS_NO_ROWS || queue_between_transactions(queue));
}

bool replay_is_full(const struct reply_queue *queue)
{
    return queue->first && queue->first->replay.length > MAX_REPLAY_BYTES;
}

void replay_note(struct reply_queue *queue, const struct message *message, bool opened_transaction,
                 bool was_rejected)
{
    struct reply *first = queue->first;
    if (!first || !(opened_transaction ? uses_unasked_statement(first) : first->replay.length))
        return;
    if (was_rejected || queue->skipping)
        buf_free(&first->replay);
    else
        wire_message(&first->replay, message->type, message->body.next, message->length);
}

bool replay_batch(struct reply_queue *queue)
{
    struct reply *failed = queue->first;
    if (!failed->replay.length)
        return false;
    backend_forget_statement(queue->backend, failed->kept);
    struct prepared *prepared = failed->prepared;
    if (prepared) {
        /* A client that was told the old columns gets the error, as it would from PostgreSQL. */
        prepared->check_shape = prepared->shape != 0;
        prepared->half_described = failed->request == WIRE_DESCRIBE;
    }
    stream_put_back(queue->frontend->client, &failed->replay);
    /* The server skips to a Sync. The client's own comes again, or has yet to come. */
    if (queue_abandon_batch(queue) || !queue->syncs_owed)
        batch_sync(queue);
    queue->first->delivery = SWALLOWED;
    return true;
}
