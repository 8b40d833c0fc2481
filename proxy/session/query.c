/* The simple protocol: a Query and its statements. */
#include "common/utf8.h"
#include "proxy/session/internal.h"

/*
 * A text goes to the server as one Query where it can, since that is fastest and has a Query's
 * exact meaning. Where the proxy must act between statements, it uses the extended protocol.
 */
static bool needs_extended_protocol(const struct session *session, const struct template *plan)
{
    /* A Query is split into tokens before a pin in it could run, and only a Sync brings news. */
    if (session->backend->in_doubt && session->batch_open)
        return true;
    for (size_t i = 0; i < plan->statement_count; i++) {
        const struct template_statement *statement = &plan->statements[i];
        /* DISCARD ALL fails in a Query that holds a second statement, such as our own after it. */
        if (statement->kind == STATEMENT_EXECUTE || settings_lose_signature(session, statement) ||
            call_needs_gate(session, statement, statement->flags) ||
            (statement->kind == STATEMENT_DISCARD_ALL && plan->statement_count == 1))
            return true;
    }
    return false;
}

static void send_extended(struct session *session, struct script *script)
{
    const struct template *plan = script->plan;
    struct source source = {script, 0};
    for (; source.index < plan->statement_count; source.index++) {
        struct steps steps;
        struct refusal refusal;
        struct call *call = call_begin(session, source, NULL, &steps, &refusal);
        if (!call) {
            session_refuse(session, &refusal, source);
            return;
        }
        call_send(session, call, &steps, NULL);
    }
    if (plan->refusal)
        session_refuse(session, plan->refusal, source);
}

struct joined {
    struct buf *out;
    size_t mark;
    size_t counted_to; /* in `out` */
    size_t characters;
};

/* Returns how many characters stand before the text. */
static size_t join(struct session *session, struct joined *query, const char *sql, size_t length)
{
    struct buf *out = query->out;
    if (!query->mark) {
        query->mark = wire_begin(out, WIRE_QUERY);
        query->counted_to = out->length;
    } else {
        buf_add_byte(out, ';');
        size_t bytes = out->length - query->counted_to;
        query->characters += session->encoding == encoding_utf8
                                 ? utf8_count(out->data + query->counted_to, bytes)
                                 : bytes;
        query->counted_to = out->length;
    }
    buf_add(out, sql, length);
    return query->characters;
}

static void send_joined(struct session *session, struct script *script, uint64_t lookup)
{
    const struct template *plan = script->plan;
    struct joined query = {.out = request_outbox(session)};
    struct source source = {script, 0};
    struct refusal own;
    const struct refusal *refusal = plan->refusal;
    for (; source.index < plan->statement_count; source.index++) {
        /* The server converts the whole Query before it runs any of it. */
        session->batch_has_run = session->batch_has_run && !source.index;
        struct steps steps;
        struct call *call = call_begin(session, source, NULL, &steps, &own);
        if (!call) {
            refusal = &own;
            break;
        }
        call->lookup = lookup;
        for (size_t i = 0; i < steps.count; i++) {
            const struct step *step = &steps.items[i];
            size_t before = join(session, &query, steps.text->data + step->offset, step->length);
            call_expect(session, call, &steps, i)->characters_before = before;
        }
    }
    if (!query.mark) {
        session_refuse(session, refusal, source);
        return;
    }
    if (refusal) {
        join(session, &query, FAILING_SQL, strlen(FAILING_SQL));
        struct reply *reply = request_expect(session, WIRE_EXECUTE, SWALLOWED);
        reply->refusal = refusal_copy(refusal);
        reply->source = source_retain(source);
    }
    buf_add_byte(query.out, '\0');
    wire_end(query.out, query.mark);
    request_expect(session, WIRE_SYNC, RELAYED);
    session->backend->unnamed = 0;
}

/* False while any of its statements waits for the planner. */
static bool is_ready(struct session *session, struct script *script)
{
    for (size_t i = 0; i < script->plan->statement_count; i++) {
        struct source source = {script, i};
        struct prepared *target = prepared_named_by(session, source);
        if ((target && !prepared_refresh(session, target)) ||
            !schema_admits_source(session, source))
            return false;
    }
    return true;
}

enum outcome take_query(struct session *session, struct cursor body)
{
    const char *text = cursor_text(&body);
    if (!cursor_done(&body))
        return take_malformed(session);
    names_forget_unnamed(session);
    struct script *script;
    enum outcome planning = script_from_client(session, text, &script);
    if (!script)
        return planning;

    const struct template *plan = script->plan;
    if (!plan->statement_count && plan->refusal)
        return session_refuse(session, plan->refusal, (struct source){script, 0});
    if (!plan->statement_count) {
        wire_empty(&session->client->out, WIRE_EMPTY_QUERY);
        return DONE;
    }

    struct lookup lookup;
    if (lookup_consider(session, script, &lookup) == AGAIN || !is_ready(session, script) ||
        (lookup.script && !is_ready(session, lookup.script)) || !session_has_backend(session))
        return AGAIN;
    if (lookup.script)
        lookup_send(session, script, &lookup);
    else if (needs_extended_protocol(session, plan))
        send_extended(session, script);
    else
        send_joined(session, script, lookup.checksum);
    return DONE;
}
