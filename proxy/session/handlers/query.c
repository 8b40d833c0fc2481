/* The simple protocol: a Query and its statements. */
#include "common/utf8.h"
#include "proxy/session/internal.h"

/*
 * A text goes to the server as one Query where it can, since that is fastest and has a Query's
 * exact meaning. Where the proxy must act between statements, it uses the extended protocol.
 */
static bool needs_extended_protocol(const struct session *session, const struct template *template)
{
    /* A Query is split into tokens before a pin in it could run, and only a Sync brings news. */
    if (session->backend->in_doubt && session->batch_open)
        return true;
    for (size_t i = 0; i < template->statement_count; i++) {
        const struct template_statement *statement = &template->statements[i];
        /* DISCARD ALL fails in a Query that holds a second statement, such as our own after it. */
        if (statement->kind == STATEMENT_EXECUTE || settings_lose_signature(session, statement) ||
            execution_needs_gate(session, statement, statement->flags) ||
            (statement->kind == STATEMENT_DISCARD_ALL && template->statement_count == 1))
            return true;
    }
    return false;
}

static void send_extended(struct session *session, struct query_text *query)
{
    const struct template *template = query->template;
    struct statement_ref ref = {query, 0};
    for (; ref.index < template->statement_count; ref.index++) {
        struct steps steps;
        struct refusal refusal;
        struct execution *execution = execution_begin(session, ref, NULL, &steps, &refusal);
        if (!execution) {
            session_refuse(session, &refusal, ref);
            return;
        }
        execution_send(session, execution, &steps, NULL);
    }
    if (template->refusal)
        session_refuse(session, template->refusal, ref);
}

struct joined {
    struct buf *out;
    size_t mark;
    size_t counted_to; /* in `out` */
    size_t characters;
};

/* Returns how many characters stand before the text. */
static size_t join(struct session *session, struct joined *joined, const char *sql, size_t length)
{
    struct buf *out = joined->out;
    if (!joined->mark) {
        joined->mark = wire_begin(out, WIRE_QUERY);
        joined->counted_to = out->length;
    } else {
        buf_add_byte(out, ';');
        size_t bytes = out->length - joined->counted_to;
        joined->characters += session->encoding == encoding_utf8
                                  ? utf8_count(out->data + joined->counted_to, bytes)
                                  : bytes;
        joined->counted_to = out->length;
    }
    buf_add(out, sql, length);
    return joined->characters;
}

static void send_joined(struct session *session, struct query_text *query, uint64_t lookup)
{
    const struct template *template = query->template;
    struct joined joined = {.out = queue_outbox(session)};
    struct statement_ref ref = {query, 0};
    struct refusal own;
    const struct refusal *refusal = template->refusal;
    for (; ref.index < template->statement_count; ref.index++) {
        /* The server converts the whole Query before it runs any of it. */
        session->batch_has_run = session->batch_has_run && !ref.index;
        struct steps steps;
        struct execution *execution = execution_begin(session, ref, NULL, &steps, &own);
        if (!execution) {
            refusal = &own;
            break;
        }
        execution->lookup = lookup;
        for (size_t i = 0; i < steps.count; i++) {
            const struct step *step = &steps.items[i];
            size_t before = join(session, &joined, steps.text->data + step->offset, step->length);
            execution_expect(session, execution, &steps, i)->characters_before = before;
        }
    }
    if (!joined.mark) {
        session_refuse(session, refusal, ref);
        return;
    }
    if (refusal) {
        join(session, &joined, FAILING_SQL, strlen(FAILING_SQL));
        struct reply *reply = queue_expect(session, WIRE_EXECUTE, SWALLOWED);
        reply->refusal = refusal_copy(refusal);
        reply->ref = ref_retain(ref);
    }
    buf_add_byte(joined.out, '\0');
    wire_end(joined.out, joined.mark);
    queue_expect(session, WIRE_SYNC, RELAYED);
    session->backend->unnamed = 0;
}

/* False while any of its statements waits for the rewriter pool. */
static bool is_ready(struct session *session, struct query_text *query)
{
    for (size_t i = 0; i < query->template->statement_count; i++) {
        struct statement_ref ref = {query, i};
        struct prepared *target = prepared_named_by(session, ref);
        if ((target && !prepared_refresh(session, target)) || !schema_admits_ref(session, ref))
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
    struct query_text *query;
    enum outcome rewriting = query_text_from_client(session, text, &query);
    if (!query)
        return rewriting;

    const struct template *template = query->template;
    if (!template->statement_count && template->refusal)
        return session_refuse(session, template->refusal, (struct statement_ref){query, 0});
    if (!template->statement_count) {
        wire_empty(&session->client->out, WIRE_EMPTY_QUERY);
        return DONE;
    }

    struct lookup lookup;
    if (lookup_consider(session, query, &lookup) == AGAIN || !is_ready(session, query) ||
        (lookup.query && !is_ready(session, lookup.query)) || !session_has_backend(session))
        return AGAIN;
    if (lookup.query)
        lookup_send(session, query, &lookup);
    else if (needs_extended_protocol(session, template))
        send_extended(session, query);
    else
        send_joined(session, query, lookup.checksum);
    return DONE;
}
