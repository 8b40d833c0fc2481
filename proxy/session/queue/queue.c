#include <assert.h>
#include <stdlib.h>

#include "proxy/session/queue/queue.h"
#include "verify/statement_probe.h"

/* A client that takes this name for itself only makes its own statements fail. */
#define OWN_PORTAL "rowfence step"

/* Parts what is held behind one barrier from what is behind the next. No message has this type. */
enum {
    BARRIER_MARK = 0
};

bool queue_between_transactions(const struct reply_queue *queue)
{
    return queue->status == STATUS_IDLE && !queue->batch_open && !queue->first;
}

bool queue_is_idle(const struct reply_queue *queue)
{
    return queue_between_transactions(queue) && queue->frontend->waiting == WAITS_FOR_NOTHING;
}

void queue_restart_clock(struct reply_queue *queue)
{
    queue->clock_us = queue->frontend->group->now_us;
    queue->timed_out_us = 0;
    queue->cancels_sent = 0;
}

struct buf *queue_outbox(struct reply_queue *queue)
{
    return queue->holding ? &queue->held : &queue->backend->stream->out;
}

struct reply *queue_expect(struct reply_queue *queue, char request, enum delivery delivery)
{
    assert(delivery == INVENTED || queue->backend);
    struct reply *reply = xmalloc(sizeof *reply);
    *reply = (struct reply){.request = request, .delivery = delivery};
    if (!queue->first)
        queue_restart_clock(queue);
    *(queue->last ? &queue->last->next : &queue->first) = reply;
    queue->last = reply;
    queue->count++;
    queue->syncs_owed += request == WIRE_SYNC;
    if (delivery != INVENTED) {
        queue->unflushed = request != WIRE_SYNC;
        queue->batch_open = queue->batch_open || request != WIRE_SYNC;
    }
    return reply;
}

struct reply *queue_parse(struct reply_queue *queue, const char *name, const char *sql,
                          struct cursor types, enum delivery delivery)
{
    wire_parse(queue_outbox(queue), name, sql, types);
    if (!name[0])
        queue->backend->unnamed = 0;
    return queue_expect(queue, WIRE_PARSE, delivery);
}

struct reply *queue_target(struct reply_queue *queue, char type, char kind, const char *name,
                           enum delivery delivery)
{
    wire_target(queue_outbox(queue), type, kind, name);
    return queue_expect(queue, type, delivery);
}

void queue_close_portal(struct reply_queue *queue)
{
    queue_target(queue, WIRE_CLOSE, WIRE_PORTAL, OWN_PORTAL, SWALLOWED);
}

void queue_bind_portal(struct reply_queue *queue, const char *sql, struct statement_ref ref,
                       const struct template_step *step)
{
    queue_close_portal(queue); /* which an error may have left open */
    struct reply *parsed = queue_parse(queue, "", sql, (struct cursor){0}, SWALLOWED);

    wire_bind(queue_outbox(queue), OWN_PORTAL, "", NULL, 0);
    struct reply *bound = queue_expect(queue, WIRE_BIND, SWALLOWED);
    parsed->ref = ref_retain(ref);
    bound->ref = ref_retain(ref);
    parsed->step = bound->step = step;
}

void queue_run_portal(struct reply_queue *queue, bool describe)
{
    if (describe)
        queue_target(queue, WIRE_DESCRIBE, WIRE_PORTAL, OWN_PORTAL, COLUMNS);
    wire_execute(queue_outbox(queue), OWN_PORTAL, 0);
}

struct reply *queue_hidden_statement(struct reply_queue *queue, const char *sql,
                                     struct statement_ref ref)
{
    queue_bind_portal(queue, sql, ref, NULL);
    queue_run_portal(queue, false);
    struct reply *reply = queue_expect(queue, WIRE_EXECUTE, SWALLOWED);
    reply->ref = ref_retain(ref);
    queue_close_portal(queue);
    return reply;
}

void queue_own_query(struct reply_queue *queue, const char *sql, enum delivery delivery)
{
    wire_text(queue_outbox(queue), WIRE_QUERY, sql);
    queue_expect(queue, WIRE_SYNC, delivery);
    queue->backend->unnamed = 0;
}

/* Only the server can fail its transaction, so it gets a statement that cannot even be parsed. */
void queue_failure(struct reply_queue *queue, const struct refusal *refusal,
                   struct statement_ref ref)
{
    struct reply *reply = queue_parse(queue, "", FAILING_SQL, (struct cursor){0}, SWALLOWED);
    reply->refusal = refusal_copy(refusal);
    reply->ref = ref_retain(ref);
}

void queue_flush(struct reply_queue *queue)
{
    wire_empty(queue_outbox(queue), WIRE_FLUSH);
    queue->unflushed = false;
}

void queue_end_copy(struct reply_queue *queue, char type, struct cursor body)
{
    struct buf *out = &queue->backend->stream->out;
    wire_message(out, type, body.next, body.left);
    if (queue->holding)
        wire_empty(out, WIRE_FLUSH);
    queue->copying_in = false;
}

void queue_raise_barrier(struct reply_queue *queue, struct reply *reply)
{
    queue_flush(queue);
    if (queue->holding)
        wire_empty(&queue->held, BARRIER_MARK);
    queue->holding = reply->is_barrier = true;
}

void queue_lift_barrier(struct reply_queue *queue)
{
    struct buf *held = &queue->held;
    struct message message;
    size_t start = queue->released;
    size_t end = start;
    queue->holding = false;
    while (!queue->holding && end < held->length) {
        wire_frame(cursor_over(held->data + end, held->length - end), &message);
        queue->holding = message.type == BARRIER_MARK;
        end += WIRE_HEADER_BYTES + message.length;
    }
    buf_add(&queue->backend->stream->out, buf_text(held) + start,
            end - start - (queue->holding ? WIRE_HEADER_BYTES : 0));
    queue->released = queue->holding ? end : 0;
    if (!queue->holding)
        buf_free(held);
}

static void free_reply(struct reply_queue *queue, struct reply *reply, bool completed)
{
    undo_settle(reply, completed);
    if (!completed && reply->essential)
        queue->backend->spoiled = true;
    if (reply->ends_execution)
        execution_free(reply->execution);
    ref_release(&reply->ref);
    prepared_release(reply->prepared);
    free(reply->refusal);
    probe_free(reply->probe);
    buf_free(&reply->answer);
    buf_free(&reply->replay);
    queue->count--;
    queue->syncs_owed -= reply->request == WIRE_SYNC;
    free(reply);
}

void queue_finish(struct reply_queue *queue, bool completed)
{
    struct reply *reply = queue->first;
    assert(reply && queue->count);
    queue->first = reply->next;
    if (!reply->next)
        queue->last = NULL;
    free_reply(queue, reply, completed);
}

bool queue_abandon_batch(struct reply_queue *queue)
{
    /* Changes are undone from the last to the first. */
    struct reply *reversed = NULL;
    while (queue->first && queue->first->request != WIRE_SYNC) {
        struct reply *reply = queue->first;
        queue->first = reply->next;
        reply->next = reversed;
        reversed = reply;
    }
    while (reversed) {
        struct reply *reply = reversed;
        reversed = reply->next;
        if (reply->ends_execution && reply->execution->announced)
            record_execution(queue->frontend, reply->execution, AUDIT_FAILED,
                             SQLSTATE_IN_FAILED_TRANSACTION,
                             "not run, because an earlier statement failed");
        if (reply->keeps)
            backend_forget_statement(queue->backend, reply->kept);
        free_reply(queue, reply, false);
    }
    if (!queue->first)
        queue->last = NULL;
    queue->backend->unnamed = 0;
    queue->backend->has_switch = false;
    queue->backend->staged_table = 0;
    queue->copying_in = false;

    bool sync_is_held = queue->holding && queue->first;
    if (sync_is_held)
        queue_finish(queue, false);
    queue->holding = false;
    queue->released = 0;
    buf_free(&queue->held);
    queue->skipping = !queue->syncs_owed;
    return sync_is_held;
}

void queue_attach(struct reply_queue *queue, struct backend *backend)
{
    queue->backend = backend;
    queue->frontend->waiting = WAITS_FOR_NOTHING;
    queue_restart_clock(queue);
}
