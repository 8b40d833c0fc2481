/* The extended protocol: Parse, Bind, Describe, Execute and Close. */
#include <stdlib.h>

#include "proxy/session/internal.h"

enum {
    MAX_PORTALS = 50000
};

static bool check_parse(struct session *session, const char *name, const struct template *template,
                        struct refusal *refusal)
{
    if (template->statement_count + (template->refusal != NULL) > 1)
        return refusal_set(refusal, SQLSTATE_SYNTAX, NO_RULE,
                           "cannot insert multiple commands into a prepared statement");
    if (template->refusal) {
        *refusal = *template->refusal;
        return false;
    }
    return prepared_may_be_added(session, name, refusal);
}

static enum outcome prepare(struct session *session, const char *name, const char *text,
                            struct cursor types)
{
    struct query_text *query;
    enum outcome rewriting = query_text_from_client(session, text, &query);
    if (!query)
        return rewriting;
    struct statement_ref ref = {query, 0};
    struct refusal refusal;
    if (!check_parse(session, name, query->template, &refusal))
        return session_refuse(session, &refusal, ref);
    struct prepared *target = prepared_named_by(session, ref);
    if ((target && !prepared_refresh(session, target)) || !schema_admits_ref(session, ref) ||
        !session_has_backend(session))
        return AGAIN;

    struct prepared *prepared = prepared_new(session, name, ref, types);
    uint64_t number;
    if (!prepared_send(session, prepared, true, &number, &refusal)) {
        prepared_release(prepared);
        return session_refuse(session, &refusal, ref);
    }
    names_set_statement(session, session->last_reply, name, prepared);
    return DONE;
}

enum outcome take_parse(struct session *session, struct cursor body)
{
    const char *name = cursor_text(&body);
    const char *text = cursor_text(&body);
    struct cursor types = body;
    cursor_bytes(&body, (size_t)cursor_u16(&body) * 4);
    if (!cursor_done(&body))
        return take_malformed(session);
    if (prepare(session, name, text, types) == AGAIN)
        return AGAIN;

    /* The old unnamed statement goes even if the new one fails, but not if it is skipped. */
    if (!name[0] && session->last_reply)
        session->last_reply->replaces_unnamed = true;
    else if (!name[0] && session->skipping)
        names_forget_unnamed(session);
    return DONE;
}

/* Sees that the server has a client's statement. On DONE without one, it has been refused. */
static enum outcome use_statement(struct session *session, const char *name,
                                  struct prepared **found, uint64_t *number)
{
    struct refusal refusal;
    struct prepared *prepared = prepared_find(session, name);
    *found = NULL;
    if (!prepared) {
        prepared_is_missing(name, &refusal);
        return session_refuse(session, &refusal, (struct statement_ref){0});
    }
    if (!prepared_refresh(session, prepared) || !schema_admits_ref(session, prepared->ref) ||
        !session_has_backend(session))
        return AGAIN;
    if (!prepared_send(session, prepared, false, number, &refusal))
        return session_refuse(session, &refusal, prepared->ref);
    *found = prepared;
    return DONE;
}

static void attribute(struct reply *reply, struct prepared *prepared, uint64_t number)
{
    reply->prepared = prepared_retain(prepared);
    reply->ref = ref_retain(prepared->ref);
    reply->step = ref_main_step(prepared->ref);
    reply->kept = number;
}

static struct portal *make_portal(struct session *session, struct prepared *prepared,
                                  struct cursor values)
{
    struct portal *portal = xmalloc(sizeof *portal);
    *portal = (struct portal){
        .references = 1, .prepared = prepared_retain(prepared), .target_number = prepared->target};
    const struct prepared *target = prepared_named_by(session, prepared->ref);
    if (prepared->by_sql) {
        /* Its statement is a PREPARE, but binding it runs what it prepared. */
        portal->target = ref_retain(prepared->ref);
    } else {
        portal->ref = ref_retain(prepared->ref);
        if (target && ref_statement(prepared->ref)->kind == STATEMENT_EXECUTE)
            portal->target = ref_retain(target->ref);
    }
    if (session->group->log_parameters)
        buf_add(&portal->bind, values.next, values.left);
    portal->account = session->memory;
    *portal->account += sizeof *portal + portal->bind.length;
    return portal;
}

static bool portal_may_be_added(const struct session *session, const char *name,
                                struct refusal *refusal)
{
    /* The server converts names, so another spelling could run the portal behind the proxy's back.
     */
    if (!encoding_is_ascii(name, strlen(name)))
        return refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "portal-name",
                           "a portal's name must be ASCII");
    if (session->portals.count >= MAX_PORTALS)
        return refusal_set(refusal, SQLSTATE_OVER_LIMIT, "portals",
                           "a transaction may keep %d portals open", MAX_PORTALS);
    return limits_admit_memory(session, 0, refusal);
}

enum outcome take_bind(struct session *session, struct cursor body)
{
    const char *portal_name = cursor_text(&body);
    const char *statement_name = cursor_text(&body);
    if (body.failed)
        return take_malformed(session);
    struct refusal refusal;
    if (portal_name[0] && !portal_may_be_added(session, portal_name, &refusal))
        return session_refuse(session, &refusal, (struct statement_ref){0});
    struct prepared *prepared;
    uint64_t number;
    enum outcome outcome = use_statement(session, statement_name, &prepared, &number);
    if (!prepared)
        return outcome;

    /* The client decodes rows by what it was told once, so a new template must give the same
     * columns.
     */
    struct statement_name name = backend_statement_name(number);
    if (prepared->check_shape) {
        struct reply *reply =
            queue_target(session, WIRE_DESCRIBE, WIRE_STATEMENT, name.text, COMPARED);
        attribute(reply, prepared, number);
        queue_close_gate(session, reply);
    }

    struct buf *out = queue_outbox(session);
    size_t mark = wire_begin(out, WIRE_BIND);
    wire_add_text(out, portal_name);
    wire_add_text(out, name.text);
    buf_add(out, body.next, body.left);
    wire_end(out, mark);
    struct reply *reply = queue_expect(session, WIRE_BIND, RELAYED);
    attribute(reply, prepared, number);

    struct portal *portal = make_portal(session, prepared, body);
    names_set_portal(session, reply, portal_name, portal);
    /* A FETCH can run the portal too, so its effects count from now. */
    const struct template_statement *statement = ref_statement(portal->ref);
    execution_note_effects(session, statement,
                           statement->flags | ref_statement(portal->target)->flags);
    return DONE;
}

enum outcome take_describe(struct session *session, struct cursor body)
{
    char kind = (char)cursor_u8(&body);
    const char *name = cursor_text(&body);
    if (!cursor_done(&body) || (kind != WIRE_STATEMENT && kind != WIRE_PORTAL))
        return take_malformed(session);

    if (kind == WIRE_PORTAL) {
        if (!session_has_backend(session))
            return AGAIN;
        struct portal *portal = portal_find(session, name);
        struct reply *reply = queue_target(session, WIRE_DESCRIBE, kind, name, RELAYED);
        reply->prepared = portal ? prepared_retain(portal->prepared) : NULL;
        return DONE;
    }
    struct prepared *prepared;
    uint64_t number;
    enum outcome outcome = use_statement(session, name, &prepared, &number);
    if (prepared) {
        struct statement_name kept = backend_statement_name(number);
        attribute(queue_target(session, WIRE_DESCRIBE, kind, kept.text, RELAYED), prepared, number);
    }
    return outcome;
}

static bool renders_alike(struct session *session, struct statement_ref before,
                          struct statement_ref after)
{
    AUTO_BUF struct buf old_text = {0};
    AUTO_BUF struct buf new_text = {0};
    struct refusal ignored;
    return execution_render_main(session, before, 0, &old_text, &ignored) &&
           execution_render_main(session, after, 0, &new_text, &ignored) &&
           strcmp(buf_text(&old_text), buf_text(&new_text)) == 0;
}

/* A portal outlives a change of policy only if the new policy would send the very same text. */
static enum outcome renew(struct session *session, struct statement_ref *ref, bool *allowed)
{
    if (!ref->query || ref->query->generation == session->host->generation(session->context))
        return DONE;
    struct statement_ref renewed = {query_text_rewrite_again(session, *ref), 0};
    if (!renewed.query)
        return AGAIN;
    *allowed = renders_alike(session, *ref, renewed);
    if (*allowed) {
        ref_release(ref);
        *ref = ref_retain(renewed);
    }
    return DONE;
}

enum outcome take_execute(struct session *session, struct cursor body)
{
    const struct message execute = {WIRE_EXECUTE, body.left, body};
    const char *name = cursor_text(&body);
    cursor_u32(&body);
    if (!cursor_done(&body))
        return take_malformed(session);

    /* One that the proxy does not know is a cursor made by DECLARE, or none at all. */
    struct portal *portal = portal_find(session, name);
    struct refusal refusal;
    bool allowed = true;
    if (portal && (renew(session, &portal->ref, &allowed) == AGAIN ||
                   (allowed && renew(session, &portal->target, &allowed) == AGAIN)))
        return AGAIN;
    struct statement_ref ref = portal ? portal->ref : (struct statement_ref){0};
    if (!allowed) {
        refusal_set(&refusal, SQLSTATE_NOT_ALLOWED, "policy-changed",
                    "the policy or the schema has changed since this statement was bound");
        refusal_hint(&refusal, "Run the statement again.");
        return session_refuse(session, &refusal, ref);
    }
    if (!schema_admits(session, ref, portal ? portal->target : ref) ||
        !session_has_backend(session))
        return AGAIN;

    struct steps steps;
    struct execution *execution = execution_begin(session, ref, portal, &steps, &refusal);
    if (!execution)
        return session_refuse(session, &refusal, ref);
    execution_send(session, execution, &steps, &execute);
    return DONE;
}

enum outcome take_close(struct session *session, struct cursor body)
{
    char kind = (char)cursor_u8(&body);
    const char *name = cursor_text(&body);
    if (!cursor_done(&body) || (kind != WIRE_STATEMENT && kind != WIRE_PORTAL))
        return take_malformed(session);

    if (kind == WIRE_STATEMENT) {
        names_set_statement(session, queue_expect(session, WIRE_CLOSE, INVENTED), name, NULL);
    } else if (!session->backend) {
        queue_expect(session, WIRE_CLOSE, INVENTED);
    } else {
        if (!session_has_backend(session))
            return AGAIN;
        names_set_portal(session, queue_target(session, WIRE_CLOSE, kind, name, RELAYED), name,
                         NULL);
        session->cursors_changed = session->cursors_changed || session->holds_cursor;
    }
    return DONE;
}
