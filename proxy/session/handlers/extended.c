/* The extended protocol: Parse, Bind, Describe, Execute and Close. */
#include <stdlib.h>

#include "proxy/session/handlers/handlers.h"

enum {
    MAX_PORTALS = 50000
};

static bool check_parse(struct names *names, const char *name, const struct template *template,
                        struct refusal *refusal)
{
    if (template->statement_count + (template->refusal != NULL) > 1)
        return refusal_set(refusal, SQLSTATE_SYNTAX, NO_RULE,
                           "cannot insert multiple commands into a prepared statement");
    if (template->refusal) {
        *refusal = *template->refusal;
        return false;
    }
    return prepared_may_be_added(names, name, refusal);
}

static enum outcome prepare(struct names *names, const char *name, const char *text,
                            struct cursor types)
{
    struct query_text *query;
    enum outcome rewriting = ready_text(names->queue, text, &query);
    if (!query)
        return rewriting;
    struct statement_ref ref = {query, 0};
    struct refusal refusal;
    if (!check_parse(names, name, query->template, &refusal))
        return batch_refuse(names->queue, &refusal, ref);
    if (!ready_statement(names, ref) || !ready_connection(names->settings))
        return AGAIN;

    struct prepared *prepared = prepared_new(names->frontend, name, ref, types);
    uint64_t number;
    if (!prepared_send(names, prepared, true, &number, &refusal)) {
        prepared_release(prepared);
        return batch_refuse(names->queue, &refusal, ref);
    }
    names_set_statement(names, names->queue->last, name, prepared);
    return DONE;
}

enum outcome take_parse(struct executor *executor, struct cursor body)
{
    const char *name = cursor_text(&body);
    const char *text = cursor_text(&body);
    struct cursor types = body;
    cursor_bytes(&body, (size_t)cursor_u16(&body) * 4);
    if (!cursor_done(&body))
        return batch_refuse_malformed(executor->queue);
    if (prepare(executor->names, name, text, types) == AGAIN)
        return AGAIN;

    /* The old unnamed statement goes even if the new one fails, but not if it is skipped. */
    if (!name[0] && executor->queue->last)
        executor->queue->last->replaces_unnamed = true;
    else if (!name[0] && executor->queue->skipping)
        names_forget_unnamed(executor->names);
    return DONE;
}

/* Sees that the server has a client's statement. On DONE without one, it has been refused. */
static enum outcome use_statement(struct names *names, const char *name, struct prepared **found,
                                  uint64_t *number)
{
    struct refusal refusal;
    struct prepared *prepared = prepared_find(names, name);
    *found = NULL;
    if (!prepared) {
        prepared_is_missing(name, &refusal);
        return batch_refuse(names->queue, &refusal, NO_STATEMENT);
    }
    if (!prepared_refresh(names, prepared))
        return AGAIN;
    const struct prepared *target = prepared_named_by(names, prepared->ref);
    if (!schema_admits(names->frontend, prepared->ref, target ? target->ref : NO_STATEMENT) ||
        !ready_connection(names->settings))
        return AGAIN;
    if (!prepared_send(names, prepared, false, number, &refusal))
        return batch_refuse(names->queue, &refusal, prepared->ref);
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

static struct portal *make_portal(struct names *names, struct prepared *prepared,
                                  struct cursor values)
{
    struct portal *portal = xmalloc(sizeof *portal);
    *portal = (struct portal){.references = 1,
                              .prepared = prepared_retain(prepared),
                              .target_number = prepared->target,
                              .settings_version = names->settings_version};
    const struct prepared *target = prepared_named_by(names, prepared->ref);
    if (prepared->by_sql) {
        /* Its statement is a PREPARE, but binding it runs what it prepared. */
        portal->target = ref_retain(prepared->ref);
    } else {
        portal->ref = ref_retain(prepared->ref);
        if (target && ref_statement(prepared->ref)->kind == STATEMENT_EXECUTE)
            portal->target = ref_retain(target->ref);
    }
    if (names->frontend->group->log_parameters)
        buf_add(&portal->bind, values.next, values.left);
    portal->account = names->frontend->memory;
    *portal->account += sizeof *portal + portal->bind.length;
    return portal;
}

/* The server converts names, so another spelling could run a portal behind the proxy's back. */
static bool check_portal_name(const char *name, struct refusal *refusal)
{
    return encoding_is_ascii(name, strlen(name)) ||
           refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "portal-name",
                       "a portal's name must be ASCII");
}

static bool portal_may_be_added(const struct names *names, const char *name,
                                struct refusal *refusal)
{
    if (!check_portal_name(name, refusal))
        return false;
    if (names->portals.count >= MAX_PORTALS)
        return refusal_set(refusal, SQLSTATE_OVER_LIMIT, "portals",
                           "a transaction may keep %d portals open", MAX_PORTALS);
    return frontend_admit_memory(names->frontend, 0, refusal);
}

enum outcome take_bind(struct executor *executor, struct cursor body)
{
    const char *portal_name = cursor_text(&body);
    const char *statement_name = cursor_text(&body);
    if (body.failed)
        return batch_refuse_malformed(executor->queue);
    struct refusal refusal;
    if (portal_name[0] && !portal_may_be_added(executor->names, portal_name, &refusal))
        return batch_refuse(executor->queue, &refusal, NO_STATEMENT);
    struct prepared *prepared;
    uint64_t number;
    enum outcome outcome = use_statement(executor->names, statement_name, &prepared, &number);
    if (!prepared)
        return outcome;

    /* The client decodes rows by what it was told once, so a new template must give the same
     * columns.
     */
    struct statement_name name = backend_statement_name(number);
    if (prepared->check_shape) {
        struct reply *reply =
            queue_target(executor->queue, WIRE_DESCRIBE, WIRE_STATEMENT, name.text, COMPARED);
        attribute(reply, prepared, number);
        queue_raise_barrier(executor->queue, reply);
    }

    bool avoids_index_scans = ref_statement(prepared->ref)->flags & STATEMENT_NO_INDEX_SCANS;
    if (avoids_index_scans)
        index_scans_disable(executor->queue, prepared->ref);
    struct buf *out = queue_outbox(executor->queue);
    size_t mark = wire_begin(out, WIRE_BIND);
    wire_add_text(out, portal_name);
    wire_add_text(out, name.text);
    buf_add(out, body.next, body.left);
    wire_end(out, mark);
    struct reply *reply = queue_expect(executor->queue, WIRE_BIND, RELAYED);
    attribute(reply, prepared, number);
    if (avoids_index_scans)
        index_scans_restore(executor->queue, prepared->ref);

    struct portal *portal = make_portal(executor->names, prepared, body);
    names_set_portal(executor->names, reply, portal_name, portal);
    /* A FETCH can run the portal too, so its effects count from now. */
    execution_note_effects(executor->settings, ref_statement(portal->ref), portal_flags(portal));
    return DONE;
}

enum outcome take_describe(struct executor *executor, struct cursor body)
{
    char kind = (char)cursor_u8(&body);
    const char *name = cursor_text(&body);
    if (!cursor_done(&body) || (kind != WIRE_STATEMENT && kind != WIRE_PORTAL))
        return batch_refuse_malformed(executor->queue);

    if (kind == WIRE_PORTAL) {
        if (!ready_connection(executor->settings))
            return AGAIN;
        struct portal *portal = portal_find(executor->names, name);
        struct reply *reply = queue_target(executor->queue, WIRE_DESCRIBE, kind, name, RELAYED);
        reply->prepared = portal ? prepared_retain(portal->prepared) : NULL;
        return DONE;
    }
    struct prepared *prepared;
    uint64_t number;
    enum outcome outcome = use_statement(executor->names, name, &prepared, &number);
    if (prepared) {
        struct statement_name kept = backend_statement_name(number);
        attribute(queue_target(executor->queue, WIRE_DESCRIBE, kind, kept.text, RELAYED), prepared,
                  number);
    }
    return outcome;
}

static bool renders_alike(struct frontend *frontend, struct statement_ref before,
                          struct statement_ref after)
{
    AUTO_BUF struct buf old_text = {0};
    AUTO_BUF struct buf new_text = {0};
    struct refusal ignored;
    /* The new template has no verdict, so it must not differ in anything that needs one. */
    const struct template_statement *old = ref_statement(before);
    const struct template_statement *new = ref_statement(after);
    if (!new->step_count || old->kind != new->kind || old->kind == STATEMENT_COPY_FROM ||
        new->step_count != 1 || strcmp(old->name, new->name) != 0 ||
        strcmp(old->value, new->value) != 0)
        return !old->step_count && !new->step_count;
    after.query->template->statements[0].flags |= old->flags;
    return ref_render_main(frontend, before, 0, &old_text, &ignored) &&
           ref_render_main(frontend, after, 0, &new_text, &ignored) &&
           strcmp(buf_text(&old_text), buf_text(&new_text)) == 0;
}

/* A portal outlives a change of policy only if the new policy would send the very same text. */
static enum outcome renew(struct frontend *frontend, struct statement_ref *ref, bool *allowed)
{
    if (!ref->query || ref->query->generation == frontend_rules(frontend)->generation)
        return DONE;
    struct statement_ref renewed = {query_text_rewrite_again(frontend, *ref), 0};
    if (!renewed.query)
        return AGAIN;
    *allowed = renders_alike(frontend, *ref, renewed);
    if (*allowed) {
        ref_release(ref);
        *ref = ref_retain(renewed);
    }
    return DONE;
}

enum outcome take_execute(struct executor *executor, struct cursor body)
{
    const struct message execute = {WIRE_EXECUTE, body.left, body};
    const char *name = cursor_text(&body);
    cursor_u32(&body);
    if (!cursor_done(&body))
        return batch_refuse_malformed(executor->queue);

    /* One that the proxy does not know is a cursor made by DECLARE, or none at all. */
    struct portal *portal = portal_find(executor->names, name);
    struct refusal refusal;
    bool allowed = true;
    if (portal && (renew(executor->frontend, &portal->ref, &allowed) == AGAIN ||
                   (allowed && renew(executor->frontend, &portal->target, &allowed) == AGAIN)))
        return AGAIN;
    struct statement_ref ref = portal ? portal->ref : NO_STATEMENT;
    if (!allowed) {
        refusal_set(&refusal, SQLSTATE_NOT_ALLOWED, "policy-changed",
                    "the policy or the schema has changed since this statement was bound");
        refusal_hint(&refusal, "Run the statement again.");
        return batch_refuse(executor->queue, &refusal, ref);
    }
    if (!schema_admits(executor->frontend, ref, portal ? portal->target : ref) ||
        !ready_connection(executor->settings))
        return AGAIN;

    struct steps steps;
    struct execution *execution =
        check_portal_name(name, &refusal) && cursors_resume(executor->names, name, portal, &refusal)
            ? execution_begin(executor->names, ref, portal, &steps, &refusal)
            : NULL;
    if (!execution)
        return batch_refuse(executor->queue, &refusal, ref);
    execution_send(executor, execution, &steps, &execute);
    return DONE;
}

enum outcome take_close(struct executor *executor, struct cursor body)
{
    struct settings *settings = executor->settings;
    struct reply_queue *queue = executor->queue;
    char kind = (char)cursor_u8(&body);
    const char *name = cursor_text(&body);
    if (!cursor_done(&body) || (kind != WIRE_STATEMENT && kind != WIRE_PORTAL))
        return batch_refuse_malformed(queue);

    if (kind == WIRE_STATEMENT) {
        names_set_statement(executor->names, queue_expect(queue, WIRE_CLOSE, INVENTED), name, NULL);
    } else if (!queue->backend) {
        queue_expect(queue, WIRE_CLOSE, INVENTED);
    } else {
        if (!ready_connection(settings))
            return AGAIN;
        names_set_portal(executor->names, queue_target(queue, WIRE_CLOSE, kind, name, RELAYED),
                         name, NULL);
        settings->cursors_changed = settings->cursors_changed || settings->holds_cursor;
    }
    return DONE;
}
