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

struct buf *request_outbox(struct session *session)
{
    return session->holding ? &session->held : &session->backend->stream->out;
}

struct reply *request_expect(struct session *session, char request, enum delivery delivery)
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

struct reply *request_parse(struct session *session, const char *name, const char *sql,
                            struct cursor types, enum delivery delivery)
{
    struct buf *out = request_outbox(session);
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
    return request_expect(session, WIRE_PARSE, delivery);
}

struct reply *request_target(struct session *session, char type, char kind, const char *name,
                             enum delivery delivery)
{
    wire_target(request_outbox(session), type, kind, name);
    return request_expect(session, type, delivery);
}

void request_close_portal(struct session *session)
{
    request_target(session, WIRE_CLOSE, WIRE_PORTAL, OWN_PORTAL, SWALLOWED);
}

void request_open_portal(struct session *session, const char *sql, struct source source,
                         const struct template_step *step, bool describe)
{
    request_close_portal(session); /* which an error may have left open */
    struct reply *parsed = request_parse(session, "", sql, (struct cursor){0}, SWALLOWED);

    static const char bind[] = OWN_PORTAL "\0" /* the unnamed statement */ "\0"
                                          /* no formats, values or result formats */ "\0\0\0\0\0";
    wire_message(request_outbox(session), WIRE_BIND, bind, sizeof bind);
    struct reply *bound = request_expect(session, WIRE_BIND, SWALLOWED);
    parsed->source = source_retain(source);
    bound->source = source_retain(source);
    parsed->step = bound->step = step;
    if (describe)
        request_target(session, WIRE_DESCRIBE, WIRE_PORTAL, OWN_PORTAL, COLUMNS);
}

void request_run_portal(struct session *session)
{
    static const char execute[] = OWN_PORTAL "\0" /* all rows */ "\0\0\0";
    wire_message(request_outbox(session), WIRE_EXECUTE, execute, sizeof execute);
}

void request_own_query(struct session *session, const char *sql, enum delivery delivery)
{
    wire_text(request_outbox(session), WIRE_QUERY, sql);
    request_expect(session, WIRE_SYNC, delivery);
    session->backend->unnamed = 0;
}

/* Only the server can fail its transaction, so it gets a statement that cannot even be parsed. */
void request_failure(struct session *session, const struct refusal *refusal, struct source source)
{
    struct reply *reply = request_parse(session, "", FAILING_SQL, (struct cursor){0}, SWALLOWED);
    reply->refusal = refusal_copy(refusal);
    reply->source = source_retain(source);
}

void request_flush(struct session *session)
{
    wire_empty(request_outbox(session), WIRE_FLUSH);
    session->unflushed = false;
}

void request_close_gate(struct session *session, struct reply *reply)
{
    request_flush(session);
    if (session->holding)
        wire_empty(&session->held, GATE_MARK);
    session->holding = reply->gate = true;
}

void request_open_gate(struct session *session)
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
    if (reply->ends_call)
        call_free(reply->call);
    source_release(&reply->source);
    prepared_release(reply->prepared);
    free(reply->refusal);
    buf_free(&reply->replay);
    session->reply_count--;
    session->syncs_owed -= reply->request == WIRE_SYNC;
    free(reply);
}

void request_finish(struct session *session, bool completed)
{
    struct reply *reply = session->first_reply;
    session->first_reply = reply->next;
    if (!reply->next)
        session->last_reply = NULL;
    free_reply(session, reply, completed);
}

bool request_abandon_batch(struct session *session)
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
        if (reply->ends_call && reply->call->announced)
            record_call(session, reply->call, AUDIT_FAILED, SQLSTATE_IN_FAILED_TRANSACTION,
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
        request_finish(session, false);
    session->holding = false;
    buf_free(&session->held);
    session->skipping = !session->syncs_owed;
    return sync_is_held;
}
