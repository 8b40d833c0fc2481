/* What the proxy itself tells the client: a refusal, the end of a batch, or of the session. */
#include "common/utf8.h"
#include "proxy/session/queue/queue.h"

/* Logs what was under way, since the client will never hear how it ended. */
void batch_abandon_replies(struct reply_queue *queue, const char *sqlstate, const char *reason)
{
    bool first = true;
    while (queue->first) {
        const struct reply *reply = queue->first;
        if (reply->ends_execution && (first || reply->execution->announced))
            record_execution(queue->frontend, reply->execution, AUDIT_FAILED, sqlstate, reason);
        first = first && !reply->ends_execution;
        queue_finish(queue, false);
    }
}

void batch_end_session(struct reply_queue *queue, const struct refusal *reason)
{
    struct frontend *frontend = queue->frontend;
    if (queue->ended)
        return;
    queue->ended = true;
    /* In the middle of a row, the error would be taken for the rest of it. */
    if (!queue->passing || queue->passing_is_dropped)
        report_refusal(&frontend->client->out, "FATAL", reason, 0, frontend->encoding);
    if (queue->backend && queue->first)
        frontend_cancel(frontend);
    batch_abandon_replies(queue, reason->sqlstate, reason->message);
    frontend->host->record_end(frontend->context, reason);
}

void batch_violation(struct reply_queue *queue, const char *format, ...)
{
    AUTO_BUF struct buf message = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&message, format, arguments);
    va_end(arguments);
    struct refusal reason;
    refusal_set(&reason, SQLSTATE_PROTOCOL, "protocol", "%s", message.data);
    batch_end_session(queue, &reason);
}

void batch_send_ready(struct reply_queue *queue)
{
    const char status = (char)queue->status;
    wire_message(&queue->frontend->client->out, WIRE_READY, &status, 1);
    queue->frontend->unlogged.batches++;
}

void batch_send_refusal(struct frontend *frontend, const struct refusal *refusal,
                        const struct query_text *query)
{
    size_t position = 0;
    if (query && refusal->offset >= 0 && (size_t)refusal->offset <= query->length)
        position = utf8_count(query->sql, (size_t)refusal->offset) + 1;
    report_refusal(&frontend->client->out, "ERROR", refusal, position, frontend->encoding);
}

enum outcome batch_refuse(struct reply_queue *queue, const struct refusal *refusal,
                          struct statement_ref ref)
{
    queue->skipping = true;
    if (queue_between_transactions(queue)) {
        record_refusal(queue->frontend, &(struct execution){.ref = ref, .count = -1}, refusal);
        batch_send_refusal(queue->frontend, refusal, ref.query);
    } else {
        queue_failure(queue, refusal, ref);
    }
    return DONE;
}

enum outcome batch_refuse_malformed(struct reply_queue *queue)
{
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_PROTOCOL, "protocol", "invalid message format");
    return batch_refuse(queue, &refusal, NO_STATEMENT);
}

void batch_sync(struct reply_queue *queue)
{
    queue->skipping = false;
    if (!queue->batch_open) {
        batch_send_ready(queue);
        return;
    }
    wire_empty(queue_outbox(queue), WIRE_SYNC);
    queue_expect(queue, WIRE_SYNC, RELAYED);
}

void batch_invent_replies(struct reply_queue *queue)
{
    while (queue->first && queue->first->delivery == INVENTED) {
        bool parse = queue->first->request == WIRE_PARSE;
        wire_empty(&queue->frontend->client->out,
                   parse ? WIRE_PARSE_COMPLETE : WIRE_CLOSE_COMPLETE);
        queue_finish(queue, true);
    }
}
