/* The simple protocol: a Query and its statements. */
#include "common/utf8.h"
#include "proxy/session/handlers/handlers.h"

/*
 * A text goes to the server as one Query where it can, since that is fastest and has a Query's
 * exact meaning. Where the proxy must act between statements, it uses the extended protocol.
 */
static bool needs_extended_protocol(const struct settings *settings,
                                    const struct template *template)
{
    /* A Query is split into tokens before a pin in it could run, and only a Sync brings news. */
    if (settings->queue->backend->in_doubt && settings->queue->batch_open)
        return true;
    for (size_t i = 0; i < template->statement_count; i++) {
        const struct template_statement *statement = &template->statements[i];
        /* DISCARD ALL fails in a Query that holds a second statement, such as our own after it. */
        if (statement->kind == STATEMENT_EXECUTE ||
            statement->flags & (STATEMENT_LISTS_PREPARED | STATEMENT_NO_INDEX_SCANS) ||
            settings_lose_signature(settings, statement) ||
            execution_needs_barrier(settings->frontend, statement, statement->flags) ||
            (statement->kind == STATEMENT_DISCARD_ALL && template->statement_count == 1))
            return true;
    }
    return false;
}

/* Several statements of one Query form a transaction block. Sent in parts, they need a BEGIN. */
static bool lacks_block(const struct reply_queue *queue, const struct template *template)
{
    for (size_t i = 0; i < template->statement_count; i++) {
        if (statement_controls_transaction(&template->statements[i]))
            return false;
    }
    return template->statement_count > 1 && queue_between_transactions(queue);
}

static void send_extended(struct executor *executor, struct query_text *query)
{
    const struct template *template = query->template;
    struct statement_ref ref = {query, 0};
    bool makes_block = lacks_block(executor->queue, template);
    if (makes_block) {
        queue_hidden_statement(executor->queue, "BEGIN", ref);
        executor->settings->deferral.ends_with_batch = true;
    }
    for (; ref.index < template->statement_count; ref.index++) {
        struct steps steps;
        struct refusal refusal;
        struct execution *execution =
            confirm_statement(executor->settings, ref, (struct cursor){0}, &refusal)
                ? execution_begin(executor->names, ref, NULL, &steps, &refusal)
                : NULL;
        if (!execution) {
            batch_refuse(executor->queue, &refusal, ref);
            return;
        }
        execution_send(executor, execution, &steps, NULL);
    }
    if (template->refusal)
        batch_refuse(executor->queue, template->refusal, ref);
    else if (makes_block)
        queue_hidden_statement(executor->queue, "COMMIT",
                               (struct statement_ref){query, ref.index - 1});
}

struct joined {
    struct buf *out; /* NULL until it has a text */
    size_t mark;
    size_t counted_to; /* in `out` */
    size_t characters;
};

/* Returns how many characters stand before the text. */
static size_t join(struct reply_queue *queue, struct joined *joined, const char *sql, size_t length)
{
    struct buf *out = joined->out = queue_outbox(queue);
    if (!joined->mark) {
        joined->mark = wire_begin(out, WIRE_QUERY);
        joined->counted_to = out->length;
    } else {
        buf_add_byte(out, ';');
        size_t bytes = out->length - joined->counted_to;
        joined->characters += queue->frontend->encoding == encoding_utf8
                                  ? utf8_count(out->data + joined->counted_to, bytes)
                                  : bytes;
        joined->counted_to = out->length;
    }
    buf_add(out, sql, length);
    return joined->characters;
}

static void send_joined(struct executor *executor, struct query_text *query, uint64_t lookup)
{
    const struct template *template = query->template;
    struct joined joined = {0};
    struct statement_ref ref = {query, 0};
    struct refusal own;
    const struct refusal *refusal = template->refusal;
    for (; ref.index < template->statement_count; ref.index++) {
        /* The server converts the whole Query before it runs any of it. */
        executor->queue->batch_has_run = executor->queue->batch_has_run && !ref.index;
        struct steps steps;
        struct execution *execution = execution_begin(executor->names, ref, NULL, &steps, &own);
        if (!execution) {
            refusal = &own;
            break;
        }
        execution->lookup = lookup;
        for (size_t i = 0; i < steps.count; i++) {
            const struct step *step = &steps.items[i];
            size_t before =
                join(executor->queue, &joined, steps.text->data + step->offset, step->length);
            execution_expect(executor, execution, &steps, i)->characters_before = before;
        }
    }
    if (!joined.mark) {
        batch_refuse(executor->queue, refusal, ref);
        return;
    }
    if (refusal) {
        join(executor->queue, &joined, FAILING_SQL, strlen(FAILING_SQL));
        struct reply *reply = queue_expect(executor->queue, WIRE_EXECUTE, SWALLOWED);
        reply->refusal = refusal_copy(refusal);
        reply->ref = ref_retain(ref);
    }
    buf_add_byte(joined.out, '\0');
    wire_end(joined.out, joined.mark);
    queue_expect(executor->queue, WIRE_SYNC, RELAYED);
    executor->queue->backend->unnamed = 0;
}

/* False while any of its statements waits for the rewriter pool. */
static bool is_ready(struct names *names, struct query_text *query)
{
    for (size_t i = 0; i < query->template->statement_count; i++) {
        if (!ready_statement(names, (struct statement_ref){query, i}))
            return false;
    }
    return true;
}

enum outcome take_query(struct executor *executor, struct cursor body)
{
    const char *text = cursor_text(&body);
    if (!cursor_done(&body))
        return batch_refuse_malformed(executor->queue);
    names_forget_unnamed(executor->names);
    struct query_text *query;
    enum outcome rewriting = ready_text(executor->queue, text, &query);
    if (!query)
        return rewriting;

    const struct template *template = query->template;
    if (!template->statement_count && template->refusal)
        return batch_refuse(executor->queue, template->refusal, (struct statement_ref){query, 0});
    if (!template->statement_count) {
        wire_empty(&executor->frontend->client->out, WIRE_EMPTY_QUERY);
        return DONE;
    }

    struct lookup lookup;
    if (lookup_consider(executor->settings, query, &lookup) == AGAIN ||
        !is_ready(executor->names, query) ||
        (lookup.query && !is_ready(executor->names, lookup.query)) ||
        !ready_connection(executor->settings))
        return AGAIN;
    if (lookup.query)
        lookup_send(executor, query, &lookup);
    else if (needs_extended_protocol(executor->settings, template) ||
             !confirm_query(executor->settings, query))
        send_extended(executor, query);
    else
        send_joined(executor, query, lookup.checksum);
    return DONE;
}
