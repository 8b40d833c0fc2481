/*
 * A lookup is a simple Query that has keys (keys.h). Parsing and planning are half of what it costs
 * the server, so once its shape has succeeded it runs as a prepared statement, with its keys as
 * parameters. The text with $n goes through the rewriter like any other, so isolation does not rest
 * on finding the keys correctly. Only sameness does.
 */
#include "proxy/session/internal.h"

enum {
    MAX_LOOKUP_BYTES = 2048,
    INTEGER_TYPE = 23
};

/*
 * A Query reports a failed commit in place of its tag, and an Execute after it. So a write must be
 * inside a transaction block, where it commits nothing.
 */
static bool may_run_prepared(const struct session *session, const struct template *template)
{
    if (template->statement_count != 1 || template->refusal)
        return false;
    const struct template_statement *statement = template->statements;
    uint32_t harmless = STATEMENT_COMPARES_BIGINT_PARAMETER | STATEMENT_LEAVES_STATE |
                        STATEMENT_HIDES_DEFINITIONS | STATEMENT_NEEDS_CURRENT_CODE |
                        (session->status == STATUS_IN_TRANSACTION ? STATEMENT_WRITES : 0);
    return statement->kind == STATEMENT_QUERY && statement->step_count == 1 &&
           !(statement->flags & ~harmless) &&
           !execution_needs_gate(session, statement, statement->flags);
}

static uint64_t *slot_of(struct session *session, uint64_t checksum)
{
    uint64_t *slots = session->group->recently_parsed;
    return &slots[checksum % COUNT_OF(session->group->recently_parsed)];
}

enum outcome lookup_consider(struct session *session, const struct query_text *query,
                             struct lookup *lookup)
{
    *lookup = (struct lookup){.shape = &session->group->shape};
    buf_truncate(lookup->shape, 0);
    if (!session->group->pool.prepare_repeated || query->length > MAX_LOOKUP_BYTES ||
        session->status == STATUS_FAILED || session->settings.touched ||
        !may_run_prepared(session, query->template) ||
        !keys_find(query->sql, lookup->shape, &lookup->keys))
        return DONE;

    const struct settings_digest *settings = &session->settings.digest;
    lookup->checksum = wire_checksum(lookup->shape->data, lookup->shape->length,
                                     wire_checksum(settings, sizeof *settings, query->generation));
    if (*slot_of(session, lookup->checksum) != lookup->checksum)
        return DONE;
    struct query_text *shaped =
        query_text_rewrite_aside(session, lookup->shape->data, lookup->shape->length);
    if (shaped && may_run_prepared(session, shaped->template))
        lookup->query = shaped;
    return shaped ? DONE : AGAIN;
}

/* A text that fails is never prepared, since its errors' positions would not be the client's. */
void lookup_note_success(struct session *session, uint64_t checksum)
{
    if (checksum)
        *slot_of(session, checksum) = checksum;
}

static bool prepare(struct session *session, const struct lookup *lookup, uint64_t *number,
                    struct refusal *refusal)
{
    uint8_t types[2 + 4 * COUNT_OF(lookup->keys.items)] = {0, (uint8_t)lookup->keys.count};
    for (size_t i = 0; i < lookup->keys.count; i++)
        types[2 + 4 * i + 3] = INTEGER_TYPE;
    struct prepared *prepared = prepared_new(session, "", (struct statement_ref){lookup->query, 0},
                                             cursor_over(types, 2 + 4 * lookup->keys.count));
    prepared->repeated = true;
    bool sent = prepared_send(session, prepared, false, number, refusal);
    prepared_release(prepared);
    return sent;
}

static void bind_keys(struct session *session, const struct lookup *lookup, uint64_t number,
                      struct statement_ref ref)
{
    struct buf *out = queue_outbox(session);
    size_t mark = wire_begin(out, WIRE_BIND);
    wire_add_text(out, "");
    wire_add_text(out, backend_statement_name(number).text);
    buf_add_u32(out, (uint32_t)lookup->keys.count); /* after a count of no formats */
    for (size_t i = 0; i < lookup->keys.count; i++) {
        buf_add_u32(out, (uint32_t)lookup->keys.items[i].left);
        buf_add(out, lookup->keys.items[i].next, lookup->keys.items[i].left);
    }
    buf_add_u16(out, 0);
    wire_end(out, mark);
    struct reply *reply = queue_expect(session, WIRE_BIND, SWALLOWED);
    reply->ref = ref_retain(ref);
    reply->kept = number;
    names_set_portal(session, reply, "", NULL);
}

void lookup_send(struct session *session, struct query_text *query, const struct lookup *lookup)
{
    struct statement_ref ref = {query, 0};
    struct steps steps;
    struct refusal refusal;
    uint64_t number;
    pin_send(session, ref); /* now, since the execution's steps follow the Bind */
    struct execution *execution = execution_begin(session, ref, NULL, &steps, &refusal);
    if (!execution || !prepare(session, lookup, &number, &refusal)) {
        if (execution)
            execution_free(execution);
        session_refuse(session, &refusal, ref);
        return;
    }
    bind_keys(session, lookup, number, ref);
    queue_target(session, WIRE_DESCRIBE, WIRE_PORTAL, "", COLUMNS);
    static const char all_rows[5] = {0};
    execution_send(
        session, execution, &steps,
        &(struct message){WIRE_EXECUTE, sizeof all_rows, cursor_over(all_rows, sizeof all_rows)});
}
