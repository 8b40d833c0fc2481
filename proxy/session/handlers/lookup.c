/*
 * A lookup is a simple Query that has keys (keys.h). Parsing and planning are half of what it costs
 * the server, so once its shape has succeeded it runs as a prepared statement, with its keys as
 * parameters. The text with $n goes through the rewriter like any other, so isolation does not rest
 * on finding the keys correctly. Only sameness does.
 */
#include "proxy/session/handlers/handlers.h"

enum {
    MAX_LOOKUP_BYTES = 2048,
    INTEGER_TYPE = 23
};

/*
 * A Query reports a failed commit in place of its tag, and an Execute after it. So a write must be
 * inside a transaction block, where it commits nothing.
 */
static bool may_run_prepared(const struct reply_queue *queue, const struct template *template)
{
    if (template->statement_count != 1 || template->refusal)
        return false;
    const struct template_statement *statement = template->statements;
    uint32_t harmless = STATEMENT_COMPARES_BIGINT_PARAMETER | STATEMENT_LEAVES_STATE |
                        STATEMENT_HIDES_DEFINITIONS | STATEMENT_NEEDS_CURRENT_CODE |
                        STATEMENT_UNIQUE_LOOKUP | STATEMENT_RETURNS_NO_ROWS |
                        (queue->status == STATUS_IN_TRANSACTION ? STATEMENT_WRITES : 0);
    return statement->kind == STATEMENT_QUERY && statement->step_count == 1 &&
           !(statement->flags & ~harmless) && replay_covers(queue, statement) &&
           !execution_needs_barrier(queue->frontend, statement, statement->flags);
}

enum outcome lookup_consider(struct settings *settings, const struct query_text *query,
                             struct lookup *lookup)
{
    *lookup = (struct lookup){.shape = &settings->frontend->group->shape};
    buf_truncate(lookup->shape, 0);
    if (!settings->frontend->group->pool.prepare_repeated || query->length > MAX_LOOKUP_BYTES ||
        settings->queue->status == STATUS_FAILED || settings->touched ||
        deferral_is_pending(&settings->deferral) ||
        !may_run_prepared(settings->queue, query->template) ||
        !keys_find(query->sql, lookup->shape, &lookup->keys))
        return DONE;

    const struct settings_digest *digest = &settings->digest;
    lookup->checksum = wire_checksum(lookup->shape->data, lookup->shape->length,
                                     wire_checksum(digest, sizeof *digest, query->generation));
    if (*frontend_recent_slot(settings->frontend, lookup->checksum) != lookup->checksum)
        return DONE;
    struct query_text *shaped = query_text_rewrite(settings->frontend, &settings->frontend->aside,
                                                   lookup->shape->data, lookup->shape->length);
    /* The client's own text is logged and limited in the place of the one that is confirmed. */
    uint32_t effects = STATEMENT_WRITES | STATEMENT_LEAVES_STATE | STATEMENT_HIDES_DEFINITIONS;
    if (shaped && may_run_prepared(settings->queue, shaped->template) &&
        !(shaped->template->statements->flags & effects & ~query->template->statements->flags))
        lookup->query = shaped;
    return shaped ? DONE : AGAIN;
}

/* A text that fails is never prepared, since its errors' positions would not be the client's. */
void lookup_note_success(struct frontend *frontend, uint64_t checksum)
{
    if (checksum)
        *frontend_recent_slot(frontend, checksum) = checksum;
}

static bool prepare(struct names *names, const struct lookup *lookup, uint64_t *number,
                    struct refusal *refusal)
{
    uint8_t types[2 + 4 * COUNT_OF(lookup->keys.items)] = {0, (uint8_t)lookup->keys.count};
    for (size_t i = 0; i < lookup->keys.count; i++)
        types[2 + 4 * i + 3] = INTEGER_TYPE;
    struct prepared *prepared =
        prepared_new(names->frontend, "", (struct statement_ref){lookup->query, 0},
                     cursor_over(types, 2 + 4 * lookup->keys.count));
    prepared->repeated = true;
    bool sent = prepared_send(names, prepared, false, number, refusal);
    prepared_release(prepared);
    return sent;
}

static void bind_keys(struct names *names, const struct lookup *lookup, uint64_t number,
                      struct statement_ref ref)
{
    wire_bind(queue_outbox(names->queue), "", backend_statement_name(number).text,
              lookup->keys.items, lookup->keys.count);
    struct reply *reply = queue_expect(names->queue, WIRE_BIND, SWALLOWED);
    reply->ref = ref_retain(ref);
    reply->kept = number;
    names_set_portal(names, reply, "", NULL);
}

void lookup_send(struct executor *executor, struct query_text *query, const struct lookup *lookup)
{
    struct statement_ref ref = {query, 0};
    struct steps steps;
    struct refusal refusal;
    uint64_t number;
    pin_send(executor->settings, ref); /* now, since the execution's steps follow the Bind */
    struct execution *execution = execution_begin(executor->names, ref, NULL, &steps, &refusal);
    if (!execution || !prepare(executor->names, lookup, &number, &refusal)) {
        if (execution)
            execution_free(execution);
        batch_refuse(executor->queue, &refusal, ref);
        return;
    }
    bind_keys(executor->names, lookup, number, ref);
    queue_target(executor->queue, WIRE_DESCRIBE, WIRE_PORTAL, "", COLUMNS);
    static const char all_rows[5] = {0};
    execution_send(
        executor, execution, &steps,
        &(struct message){WIRE_EXECUTE, sizeof all_rows, cursor_over(all_rows, sizeof all_rows)});
}
