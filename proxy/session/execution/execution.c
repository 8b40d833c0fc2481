/* Running one of a client's statements: its checks, its steps, and what it does to the session. */
#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "plan/staging.h"
#include "proxy/session/execution/execution.h"

void execution_note_effects(struct settings *settings, const struct template_statement *statement,
                            uint32_t flags)
{
    if (flags & STATEMENT_CHANGES_SETTINGS) {
        settings->touched = true;
        settings->changed = settings->changed || !(flags & STATEMENT_LOCAL);
    }
    settings->path_is_guessed |= (flags & STATEMENT_MOVES_PATH) != 0;
    reset_note(settings->queue->backend, flags);
    pin_note(settings->queue->backend, statement, flags);

    if (flags & STATEMENT_HOLDS_CURSOR)
        settings->cursors_changed = true;
}

static bool does_work(const struct template_statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_QUERY:
    case STATEMENT_COPY_TO:
    case STATEMENT_COPY_FROM:
    case STATEMENT_EXECUTE:
    case STATEMENT_FETCH:
    case STATEMENT_SET_CONSTRAINTS:
        return true;
    default:
        return false;
    }
}

/* To be undone when it goes over a limit, a statement must end before anything can commit it. */
bool execution_needs_barrier(const struct frontend *frontend,
                             const struct template_statement *statement, uint32_t flags)
{
    const struct limits *limits = &frontend->limits;
    return does_work(statement) && (limits->rows_returned || limits->bytes_returned ||
                                    (limits->rows_changed && flags & STATEMENT_WRITES));
}

/* Makes a step of the text added since the last one. */
static struct step *end_step(struct steps *steps, enum step_role role)
{
    assert(steps->count < COUNT_OF(steps->items));
    const struct step *last = steps->count ? &steps->items[steps->count - 1] : NULL;
    size_t offset = last ? last->offset + last->length + 1 : 0;
    struct step *step = &steps->items[steps->count++];
    *step = (struct step){.role = role, .offset = offset, .length = steps->text->length - offset};
    buf_add_byte(steps->text, '\0');
    return step;
}

static struct step *add_hidden_step(struct steps *steps, const char *sql)
{
    buf_add_text(steps->text, sql);
    return end_step(steps, STEP_HIDDEN);
}

/* Converts the text that was added since `start`. */
static bool encode_from(const struct settings *settings, struct buf *text, size_t start,
                        struct refusal *refusal)
{
    if (encoding_is_ascii(buf_text(text) + start, text->length - start))
        return true;
    AUTO_FREE char *sql = xstrdup(text->data + start);
    buf_truncate(text, start);
    return settings_encode(settings, sql, strlen(sql), text, refusal);
}

static bool add_staging_steps(struct settings *settings, oid id, uint64_t generation,
                              struct steps *steps, struct refusal *refusal)
{
    struct backend *backend = settings->queue->backend;
    const struct catalog *catalog = frontend_rules(settings->frontend)->ruleset->catalog;
    const struct relation *table = catalog_relation_by_id(catalog, id);
    if (!table)
        return refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "copy", "the table no longer exists");
    size_t start = steps->text->length;
    copy_add_create(backend, catalog, table, generation, steps->text);
    if (!encode_from(settings, steps->text, start, refusal))
        return false;
    if (steps->text->length > start)
        end_step(steps, STEP_HIDDEN);
    start = steps->text->length;
    copy_add_truncate(backend, id, generation, steps->text);
    if (steps->text->length > start)
        end_step(steps, STEP_HIDDEN);
    return true;
}

static bool add_template_step(struct settings *settings, const struct execution *execution,
                              const struct template_step *origin, uint64_t target,
                              struct steps *steps, struct refusal *refusal)
{
    struct buf *text = steps->text;
    size_t start = text->length;
    struct template_values values =
        query_text_values(settings->frontend, execution->ref.query, TRIAL_NAME);
    bool rendered =
        origin->role != STEP_MAIN
            ? render_step(execution->ref.query->template, origin, &values, text, refusal)
            : execution->portal ||
                  ref_render_main(settings->frontend, execution->ref, target, text, refusal);
    if (!rendered || !encode_from(settings, text, start, refusal))
        return false;
    end_step(steps, origin->role)->origin = origin;
    return true;
}

/* Has the last step run from a prepared copy, since planning it takes longer than a small COPY. */
static void keep_last_step(struct settings *settings, struct statement_ref ref, struct steps *steps)
{
    struct step *step = &steps->items[steps->count - 1];
    uint64_t number = prepared_keep_step(settings, ref, steps->text->data + step->offset);
    if (!number)
        return;
    steps->count--;
    buf_truncate(steps->text, step->offset);
    buf_printf(steps->text, "EXECUTE %s", backend_statement_name(number).text);
    end_step(steps, step->role);
}

static bool add_encoded_step(struct settings *settings, struct steps *steps, const struct buf *sql,
                             struct refusal *refusal)
{
    if (!sql->length)
        return true;
    size_t start = steps->text->length;
    buf_add(steps->text, sql->data, sql->length);
    return encode_from(settings, steps->text, start, refusal) && end_step(steps, STEP_HIDDEN);
}

/* Checks the keys that have waited, or lets those of this write wait. */
static bool add_deferral_steps(struct settings *settings, const struct execution *execution,
                               struct steps *steps, bool *grants, struct refusal *refusal)
{
    const struct template_statement *statement = ref_statement(execution->ref);
    const char *labels =
        ref_statement(execution->target.query ? execution->target : execution->ref)->value;
    AUTO_BUF struct buf check = {0};
    AUTO_BUF struct buf constraints = {0};
    AUTO_BUF struct buf grant = {0};
    deferral_add_check(settings, statement, execution->flags, &check);
    *grants = deferral_grant(settings, labels, execution->flags, &constraints, &grant);
    return add_encoded_step(settings, steps, &check, refusal) &&
           add_encoded_step(settings, steps, &constraints, refusal) &&
           add_encoded_step(settings, steps, &grant, refusal);
}

static void add_closing_steps(struct settings *settings, const struct template_statement *statement,
                              struct steps *steps)
{
    if (statement->kind == STATEMENT_PREPARE)
        add_hidden_step(steps, "DEALLOCATE " TRIAL_NAME)->essential = true;
    size_t before = steps->text->length;
    settings_add_restore(settings, statement, steps->text);
    if (steps->text->length > before)
        end_step(steps, STEP_HIDDEN);
    /* It commits by itself, so a ROLLBACK in the same batch would undo the restoring alone. */
    if (statement->kind == STATEMENT_DISCARD_ALL) {
        add_hidden_step(steps, "BEGIN");
        add_hidden_step(steps, "COMMIT");
    }

    /* The rewriter refuses to lift read-only mode. This holds even if it were to miss a way. */
    bool sets_mode =
        statement->kind == STATEMENT_BEGIN || statement->flags & STATEMENT_CHANGES_SETTINGS;
    if (sets_mode && !settings->frontend->claims->may_write)
        add_hidden_step(steps, "SET transaction_read_only = on");
}

/* Hands the server what the statement asks about, and only the proxy has kept. */
static void add_session_steps(struct names *names, uint32_t flags, struct steps *steps)
{
    size_t before = steps->text->length;
    if (flags & STATEMENT_READS_SEQUENCES)
        sequences_add_values(names->settings, steps->text);
    if (steps->text->length > before)
        end_step(steps, STEP_HIDDEN);
    if (flags & (STATEMENT_LISTS_PREPARED | STATEMENT_LISTS_CURSORS)) {
        listing_add(names, flags, steps->text);
        end_step(steps, STEP_HIDDEN);
    }
}

static bool make_steps(struct names *names, const struct execution *execution, uint64_t target,
                       struct steps *steps, struct refusal *refusal)
{
    struct settings *settings = names->settings;
    const struct template_statement *statement = ref_statement(execution->ref);
    bool counts =
        settings->frontend->limits.rows_changed && execution->flags & STATEMENT_WRITES_IN_WITH;
    steps->text = &settings->frontend->group->sql;
    steps->count = 0;
    buf_truncate(steps->text, 0);
    /* A query in a portal was read and planned when it was bound. */
    if (!(execution->portal && statement->kind == STATEMENT_QUERY) &&
        pin_is_due(settings->queue, statement)) {
        pin_add(settings, steps->text);
        end_step(steps, STEP_HIDDEN);
    }
    add_session_steps(names, execution->flags, steps);
    bool grants;
    if (!add_deferral_steps(settings, execution, steps, &grants, refusal))
        return false;
    if (counts) {
        limits_add_count_start(steps->text);
        end_step(steps, STEP_HIDDEN);
    }
    if (!statement->step_count)
        end_step(steps, STEP_MAIN);
    const struct query_text *query = execution->ref.query;
    oid staged = query ? staging_target(query->template, statement) : 0;
    /* A Parse can go only ahead of a whole Query, and needs the staging table. */
    bool repeats = staged && query->template->statement_count == 1 &&
                   copy_has_staging(settings->queue->backend, staged, query->generation);
    if (staged && !add_staging_steps(settings, staged, query->generation, steps, refusal))
        return false;
    for (size_t i = 0; query && i < statement->step_count; i++) {
        if (!add_template_step(settings, execution, &statement->steps[i], target, steps, refusal))
            return false;
    }
    if (repeats)
        keep_last_step(settings, execution->ref, steps);
    if (grants)
        add_hidden_step(steps, deferral_end_sql)->counts_misses = true;
    if (staged) {
        copy_add_delete(staged, query->generation, steps->text);
        end_step(steps, STEP_HIDDEN);
    }
    if (repeats)
        keep_last_step(settings, execution->ref, steps);
    if (counts) {
        limits_add_count_check(settings->frontend, steps->text);
        end_step(steps, STEP_HIDDEN);
    } else {
        add_closing_steps(settings, statement, steps);
    }
    return true;
}

static bool check_target(const struct execution *execution, struct refusal *refusal)
{
    const struct template_statement *statement = ref_statement(execution->ref);
    if (!execution->target.query)
        return prepared_is_missing(statement->name, refusal);
    if (statement->flags & STATEMENT_EXPLAINS && execution->flags & STATEMENT_HIDES_DEFINITIONS)
        return refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "explain",
                           "EXPLAIN would show the inside of a shared view, a mask or a function "
                           "in SQL, or a hidden partition");
    /* Its arguments are computed before it is planned, and could turn index scans on again. */
    if (statement->flags & STATEMENT_CHANGES_SETTINGS &&
        execution->flags & STATEMENT_NO_INDEX_SCANS)
        return refusal_set(
            refusal, SQLSTATE_NOT_SUPPORTED, "execute",
            "an argument of this EXECUTE cannot change a setting; use SET before it");
    return true;
}

static bool check_names(struct names *names, const struct execution *execution,
                        struct refusal *refusal)
{
    const struct template_statement *statement = ref_statement(execution->ref);
    const char *name = statement->name;
    switch (statement->kind) {
    case STATEMENT_PREPARE:
        return prepared_may_be_added(names, name, refusal);
    case STATEMENT_DEALLOCATE:
        return !name[0] || prepared_find(names, name) || prepared_is_missing(name, refusal);
    case STATEMENT_DECLARE:
        return frontend_admit_memory(names->frontend, 0, refusal);
    case STATEMENT_EXECUTE:
        return check_target(execution, refusal);
    case STATEMENT_FETCH:
        break;
    default:
        return true;
    }
    /* FETCH would start the portal, out of sight of the log and the limits. */
    const struct portal *portal = portal_find(names, name);
    if (!portal || portal->started ||
        (ref_statement(portal->ref)->kind == STATEMENT_QUERY &&
         !(portal_flags(portal) & STATEMENT_WRITES)))
        return cursors_resume(names, name, portal, refusal);
    return refusal_set(refusal, SQLSTATE_NOT_SUPPORTED, "fetch",
                       "portal \"%s\" is not a plain query, so an Execute must start it", name);
}

static bool refuse_unlogged(struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_AUDIT_FAILED, "audit",
                "statements are refused while the audit log cannot be written");
    return refusal_hint(refusal, "Tell whoever runs rowfence; its disk may be full.");
}

/* A transaction can always be given up, and ended at any rate. */
static bool check_admission(struct frontend *frontend, const struct execution *execution,
                            struct refusal *refusal)
{
    uint32_t kind = ref_statement(execution->ref)->kind;
    if (kind == STATEMENT_ROLLBACK)
        return true;
    if (frontend->group->log_is_failing && !frontend->host->flush_log(frontend->context))
        return refuse_unlogged(refusal);
    if (kind == STATEMENT_COMMIT || !frontend->limits.statements_per_second ||
        frontend->host->within_rate(frontend->context, frontend->limits.statements_per_second))
        return true;
    refusal_set(refusal, SQLSTATE_OVER_LIMIT, "statements-per-second",
                "over the limit statements_per_second (%" PRId64 ")",
                frontend->limits.statements_per_second);
    return refusal_hint(refusal, "Wait a moment, and send it again.");
}

static bool announce_write(struct frontend *frontend, struct execution *execution,
                           struct refusal *refusal)
{
    if (!(execution->flags & STATEMENT_WRITES) || (execution->portal && execution->portal->started))
        return true;
    record_execution(frontend, execution, AUDIT_SENT, NULL, NULL);
    execution->announced = true;
    if (frontend->host->flush_log(frontend->context))
        return true;
    refuse_unlogged(refusal);
    record_execution(frontend, execution, AUDIT_FAILED, refusal->sqlstate, refusal->message);
    return false;
}

static bool find_target(struct names *names, struct execution *execution, uint64_t *number,
                        struct refusal *refusal)
{
    if (execution->portal) {
        execution->target = ref_retain(execution->portal->target);
        *number = execution->portal->target_number;
        return true;
    }
    struct prepared *target = prepared_named_by(names, execution->ref);
    if (!target || ref_statement(execution->ref)->kind != STATEMENT_EXECUTE)
        return true;
    execution->target = ref_retain(target->ref);
    return prepared_send_target(names, target, number, refusal);
}

struct execution *execution_begin(struct names *names, struct statement_ref ref,
                                  struct portal *portal, struct steps *steps,
                                  struct refusal *refusal)
{
    struct execution *execution = xmalloc(sizeof *execution);
    *execution = (struct execution){.ref = ref_retain(ref),
                                    .portal = portal,
                                    .started_us = names->frontend->group->now_us,
                                    .count = -1};
    if (portal) {
        portal->references++;
        execution->rows = portal->rows;
        execution->bytes = portal->bytes;
    }
    const struct template_statement *statement = ref_statement(ref);
    uint64_t target = 0;
    bool accepted = check_admission(names->frontend, execution, refusal) &&
                    find_target(names, execution, &target, refusal);
    /* What a PREPARE would do, it does when it is executed. */
    if (statement->kind != STATEMENT_PREPARE)
        execution->flags = statement->flags | ref_statement(execution->target)->flags;
    reset_note(names->queue->backend, statement->flags);
    if (accepted && check_names(names, execution, refusal) &&
        make_steps(names, execution, target, steps, refusal) &&
        announce_write(names->frontend, execution, refusal)) {
        steps->target = target;
        return execution;
    }
    execution_free(execution);
    return NULL;
}

static void apply_to_names(struct names *names, struct execution *execution, struct reply *reply)
{
    struct settings *settings = names->settings;
    const struct template_statement *statement = ref_statement(execution->ref);
    const char *name = statement->name;
    switch (statement->kind) {
    case STATEMENT_PREPARE:
        names_set_statement(
            names, reply, name,
            prepared_new(names->frontend, name, execution->ref, (struct cursor){0}));
        break;
    case STATEMENT_DEALLOCATE:
        execution->tag = name[0] ? "DEALLOCATE" : "DEALLOCATE ALL";
        if (name[0])
            names_set_statement(names, reply, name, NULL);
        else
            names_clear_statements(names, reply);
        break;
    case STATEMENT_DISCARD_ALL:
        names_clear_statements(names, reply);
        backend_forget_statements(names->queue->backend);
        reply->essential = true;
        settings->cursors_changed = settings->cursors_changed || settings->holds_cursor;
        break;
    case STATEMENT_CLOSE:
        settings->cursors_changed = settings->cursors_changed || settings->holds_cursor;
        if (name[0]) {
            names_set_portal(names, reply, name, NULL);
            cursors_close(names, reply, name);
        }
        break;
    case STATEMENT_DECLARE:
        names_set_portal(names, reply, name, NULL);
        cursors_declare(names, reply, execution->ref);
        break;
    default:
        break;
    }
}

struct reply *execution_expect(struct executor *executor, struct execution *execution,
                               const struct steps *steps, size_t index)
{
    static const enum delivery deliveries[] = {
        [STEP_MAIN] = RELAYED, [STEP_HIDDEN] = SWALLOWED, [STEP_COUNTED] = COUNTED};
    const struct step *step = &steps->items[index];
    struct reply *reply = queue_expect(executor->queue, WIRE_EXECUTE, deliveries[step->role]);
    reply->execution = execution;
    reply->ends_execution = index + 1 == steps->count;
    reply->step = step->origin;
    reply->essential = step->essential;
    reply->counts_misses = step->counts_misses;
    reply->kept = steps->target;
    if (step->role != STEP_MAIN)
        return reply;

    const struct template_statement *statement = ref_statement(execution->ref);
    apply_to_names(executor->names, execution, reply);
    copy_note_statement(executor->queue->backend, execution->ref);
    cursors_note_effects(executor->names, execution->flags);
    execution_note_effects(executor->settings, statement, execution->flags);
    settings_note_statement(executor->settings, statement);
    sequences_note_statement(
        executor->settings, execution->target.query ? ref_statement(execution->target) : statement);
    executor->queue->batch_has_run = true;
    executor->batch_has_work = executor->batch_has_work || does_work(statement);
    if (execution->portal)
        execution->portal->started = true;
    return reply;
}

/* A limit on rows that the client does not get would suspend a portal that it takes to be done. */
static void send_execute(struct reply_queue *queue, const struct message *execute, bool all_rows)
{
    struct buf *out = queue_outbox(queue);
    wire_message(out, WIRE_EXECUTE, execute->body.next, execute->length);
    if (all_rows)
        memset(out->data + out->length - sizeof(uint32_t), 0, sizeof(uint32_t));
}

static void send_step(struct reply_queue *queue, const struct execution *execution, const char *sql,
                      const struct step *step, bool avoids_index_scans)
{
    if (avoids_index_scans)
        index_scans_disable(queue, execution->ref);
    queue_bind_portal(queue, sql, execution->ref, step->origin);
    if (avoids_index_scans)
        index_scans_restore(queue, execution->ref);
    queue_run_portal(queue, step->role == STEP_MAIN);
}

void execution_send(struct executor *executor, struct execution *execution,
                    const struct steps *steps, const struct message *execute)
{
    struct reply_queue *queue = executor->queue;
    const struct template_statement *statement = ref_statement(execution->ref);
    execution->has_barrier =
        execution_needs_barrier(executor->frontend, statement, execution->flags);
    /* Each statement's time starts when the one before is seen to end. */
    if (executor->batch_has_work && executor->frontend->limits.statement_timeout_ms &&
        queue->unflushed)
        queue_flush(queue);

    /* A plain query is planned at its Bind, and the code that it runs then keeps its own plans. */
    bool avoids_index_scans = execution->flags & STATEMENT_NO_INDEX_SCANS;
    bool is_plain = statement->kind == STATEMENT_QUERY && !(statement->flags & STATEMENT_EXPLAINS);
    if (avoids_index_scans && !is_plain)
        index_scans_disable(queue, execution->ref);
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->items[i];
        bool is_main = step->role == STEP_MAIN;
        bool own_portal = !is_main || !execute;
        if (own_portal)
            send_step(queue, execution, steps->text->data + step->offset, step,
                      avoids_index_scans && is_plain && is_main);
        else
            send_execute(queue, execute, flags_discard_rows(execution->flags));
        struct reply *reply = execution_expect(executor, execution, steps, i);
        /* During a COPY FROM the server takes nothing but its data. */
        if ((is_main && statement->kind == STATEMENT_COPY_FROM) ||
            (reply->ends_execution && execution->has_barrier))
            queue_raise_barrier(queue, reply);
        if (own_portal)
            queue_close_portal(queue);
        if (is_main && settings_lose_signature(executor->settings, statement))
            settings_restore_signature(executor->settings);
    }
    if (avoids_index_scans && !is_plain)
        index_scans_restore(queue, execution->ref);
}
