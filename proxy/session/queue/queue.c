/* Sends requests to the server, and keeps the queue of the replies that are owed for them. */
#include <stdlib.h>

#include "proxy/session/internal.h"

/* A client that takes this name for itself only makes its own statements fail. */
#define OWN_PORTAL "rowfence step"

/* Parts what is held back behind one gate from what is behind the next. No message has this type.
 */
enum {
    GATE_MARK = 0
};

struct buf *queue_outbox(struct session *session)
{
    return session->holding ? &session->held : &session->backend->stream->out;
}

struct reply *queue_expect(struct session *session, char request, enum delivery delivery)
{
    struct reply *reply = xmalloc(sizeof *reply);
    *reply = (struct reply){.request = request, .delivery = delivery};
    if (!session->first_reply)
        limits_restart_clock(session);
    *(session->last_reply ? &session->last_reply->next : &session->first_reply) = reply;
    session->last_reply = reply;
    session->reply_count++;
    session->syncs_owed += request == WIRE_SYNC;
    if (delivery != INVENTED) {
        session->unflushed = request != WIRE_SYNC;
        session->batch_open = session->batch_open || request != WIRE_SYNC;
    }
    return reply;
}

struct reply *queue_parse(struct session *session, const char *name, const char *sql,
                          struct cursor types, enum delivery delivery)
{
    struct buf *out = queue_outbox(session);
    size_t mark = wire_begin(out, WIRE_PARSE);
    wire_add_text(out, name);
    wire_add_text(out, sql);
    if (types.left)
        buf_add(out, types.next, types.left);
    else
        buf_add_u16(out, 0);
    wire_end(out, mark);
    if (!name[0])
        session->backend->unnamed = 0;
    return queue_expect(session, WIRE_PARSE, delivery);
}

struct reply *queue_target(struct session *session, char type, char kind, const char *name,
                           enum delivery delivery)
{
    wire_target(queue_outbox(session), type, kind, name);
    return queue_expect(session, type, delivery);
}

void queue_close_portal(struct session *session)
{
    queue_target(session, WIRE_CLOSE, WIRE_PORTAL, OWN_PORTAL, SWALLOWED);
}

void queue_open_portal(struct session *session, const char *sql, struct statement_ref ref,
                       const struct template_step *step, bool describe)
{
    queue_close_portal(session); /* which an error may have left open */
    struct reply *parsed = queue_parse(session, "", sql, (struct cursor){0}, SWALLOWED);

    static const char bind[] = OWN_PORTAL "\0" /* the unnamed statement */ "\0"
                                          /* no formats, values or result formats */ "\0\0\0\0\0";
    wire_message(queue_outbox(session), WIRE_BIND, bind, sizeof bind);
    struct reply *bound = queue_expect(session, WIRE_BIND, SWALLOWED);
    parsed->ref = ref_retain(ref);
    bound->ref = ref_retain(ref);
    parsed->step = bound->step = step;
    if (describe)
        queue_target(session, WIRE_DESCRIBE, WIRE_PORTAL, OWN_PORTAL, COLUMNS);
}

void queue_run_portal(struct session *session)
{
    static const char execute[] = OWN_PORTAL "\0" /* all rows */ "\0\0\0";
    wire_message(queue_outbox(session), WIRE_EXECUTE, execute, sizeof execute);
}

void queue_own_query(struct session *session, const char *sql, enum delivery delivery)
{
    wire_text(queue_outbox(session), WIRE_QUERY, sql);
    queue_expect(session, WIRE_SYNC, delivery);
    session->backend->unnamed = 0;
}

/* Only the server can fail its transaction, so it gets a statement that cannot even be parsed. */
void queue_failure(struct session *session, const struct refusal *refusal, struct statement_ref ref)
{
    struct reply *reply = queue_parse(session, "", FAILING_SQL, (struct cursor){0}, SWALLOWED);
    reply->refusal = refusal_copy(refusal);
    reply->ref = ref_retain(ref);
}

void queue_flush(struct session *session)
{
    wire_empty(queue_outbox(session), WIRE_FLUSH);
    session->unflushed = false;
}

void queue_close_gate(struct session *session, struct reply *reply)
{
    queue_flush(session);
    if (session->holding)
        wire_empty(&session->held, GATE_MARK);
    session->holding = reply->gate = true;
}

void queue_open_gate(struct session *session)
{
    struct buf *held = &session->held;
    struct message message;
    size_t end = 0;
    session->holding = false;
    while (!session->holding && end < held->length) {
        wire_frame(cursor_over(held->data + end, held->length - end), &message);
        session->holding = message.type == GATE_MARK;
        end += WIRE_HEADER_BYTES + message.length;
    }
    buf_add(&session->backend->stream->out, held->data,
            session->holding ? end - WIRE_HEADER_BYTES : end);
    if (session->holding)
        buf_drop_front(held, end);
    else
        buf_free(held);
}

static void free_reply(struct session *session, struct reply *reply, bool completed)
{
    names_settle(reply, completed);
    if (!completed && reply->essential)
        session->backend->spoiled = true;
    if (reply->ends_execution)
        execution_free(reply->execution);
    ref_release(&reply->ref);
    prepared_release(reply->prepared);
    free(reply->refusal);
    buf_free(&reply->replay);
    session->reply_count--;
    session->syncs_owed -= reply->request == WIRE_SYNC;
    free(reply);
}

void queue_finish(struct session *session, bool completed)
{
    struct reply *reply = session->first_reply;
    session->first_reply = reply->next;
    if (!reply->next)
        session->last_reply = NULL;
    free_reply(session, reply, completed);
}

bool queue_abandon_batch(struct session *session)
{
    /* Changes are undone from the last to the first. */
    struct reply *reversed = NULL;
    while (session->first_reply && session->first_reply->request != WIRE_SYNC) {
        struct reply *reply = session->first_reply;
        session->first_reply = reply->next;
        reply->next = reversed;
        reversed = reply;
    }
    while (reversed) {
        struct reply *reply = reversed;
        reversed = reply->next;
        if (reply->ends_execution && reply->execution->announced)
            record_execution(session, reply->execution, AUDIT_FAILED,
                             SQLSTATE_IN_FAILED_TRANSACTION,
                             "not run, because an earlier statement failed");
        if (reply->keeps)
            backend_forget_statement(session->backend, reply->kept);
        free_reply(session, reply, false);
    }
    if (!session->first_reply)
        session->last_reply = NULL;
    session->backend->unnamed = 0;
    session->copying_in = false;

    bool sync_is_held = session->holding && session->first_reply;
    if (sync_is_held)
        queue_finish(session, false);
    session->holding = false;
    buf_free(&session->held);
    session->skipping = !session->syncs_owed;
    return sync_is_held;
}
