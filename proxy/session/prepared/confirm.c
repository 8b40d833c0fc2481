/*
 * Guarantees that the server runs no text of the rewriter's that the verifier has not confirmed,
 * for these kinds of tenant, these types of parameter and this search path. A template's verdicts
 * go when it does, so none outlives the rules.
 *
 * The tree is asked for on the session's own connection, just before the statement. A connection of
 * the proxy's own would be simpler, but in
 *
 *     BEGIN; LOCK TABLE orders; -- a migration
 *
 * one new statement on `orders` would hold up every tenant's new statements behind it.
 *
 *     Execute (trees on), Parse (the probe), | Execute (trees off), the statement itself
 *
 * All after the bar waits behind a barrier (queue.h). If the probe fails, so does the batch, as it
 * would have at the statement; if the verifier rejects it, the proxy makes the batch fail. Either
 * way the server restores the settings. It assumes that no other notice has the tree's words and
 * routine.
 */
#include "proxy/session/prepared/confirm.h"

#include <stdlib.h>

#include "audit/classify.h"
#include "verify/statement_probe.h"
#include "verify/tree.h"

#define SWITCH_NAME "rowfence trees"

enum {
    RULES_PATIENCE_US = 5 * 1000 * 1000,
    ROWS_TO_SWITCH_ON = 5,
    ROWS_TO_SWITCH_OFF = 4, /* one fewer if the log could not be silenced */
};

/* What a verdict depends on, besides the template and the client's literals. */
static uint64_t circumstances(struct frontend *frontend, struct cursor types)
{
    if (frontend->circumstances_epoch != frontend->epoch) {
        const char *path = frontend->search_path;
        uint64_t hash = path ? map_hash(0, path, strlen(path)) : 0;
        for (size_t i = 0; i < frontend->claims->tenant_count; i++)
            hash = map_hash(hash, &(char){(char)probe_kind_of_tenant(frontend->claims->tenants[i])},
                            1);
        frontend->circumstances = hash;
        frontend->circumstances_epoch = frontend->epoch;
    }
    return types.left > sizeof(uint16_t) ? map_hash(frontend->circumstances, types.next, types.left)
                                         : frontend->circumstances;
}

static const struct literals *literals_of(struct query_text *query)
{
    if (query->template->serves_shape && !query->literals.count) {
        AUTO_BUF struct buf shape = {0};
        if (!shape_of(query->sql, query->length, &shape, &query->literals))
            query->literals.count = 0;
    }
    return &query->literals;
}

static uint64_t with_literals(uint64_t key, struct query_text *query, uint64_t fixed)
{
    if (fixed == ALL_LITERALS) {
        query->hash = query->hash ? query->hash : map_hash(0, query->sql, query->length);
        return map_hash(key, &query->hash, sizeof query->hash);
    }
    for (size_t i = 0; fixed && i < literals_of(query)->count; i++, fixed >>= 1) {
        struct source_span literal = query->literals.items[i];
        if (fixed & 1)
            key = map_hash(key, query->sql + literal.start, literal.end - literal.start);
    }
    return key;
}

static bool is_confirmed_everywhere(const struct template_statement *statement)
{
    return statement->confirmed[0].key == CONFIRMED_EVERYWHERE;
}

static bool is_confirmed(struct settings *settings, struct statement_ref ref, struct cursor types)
{
    const struct template_statement *statement = ref_statement(ref);
    if (!statement->step_count || is_confirmed_everywhere(statement))
        return true;
    uint64_t key = circumstances(settings->frontend, types);
    for (size_t i = 0; !settings->path_is_guessed && i < VERDICTS_KEPT; i++) {
        struct confirmation known = statement->confirmed[i];
        if (known.key && known.key == with_literals(key, ref.query, known.fixed_literals))
            return true;
    }
    return false;
}

/* A key of 0 leaves the verdict itself out. */
static void remember(struct statement_ref ref, struct confirmation verdict, uint32_t flags)
{
    for (struct template *template = ref.query->template; template; template = template->origin) {
        struct template_statement *statement = &template->statements[ref.index];
        statement->flags |= flags;
        if (!verdict.key || statement->confirmed[0].key == verdict.key)
            continue;
        memmove(statement->confirmed + 1, statement->confirmed,
                (VERDICTS_KEPT - 1) * sizeof verdict);
        statement->confirmed[0] = verdict;
    }
}

static struct probe *make_probe(struct frontend *frontend, struct statement_ref ref,
                                struct cursor types)
{
    struct query_text *query = ref.query;
    const struct literals *literals = literals_of(query);
    struct verify_request request = {
        .ruleset = frontend_rules(frontend)->ruleset,
        .lock_timeout_ms = (uint32_t)frontend->limits.lock_timeout_ms,
        .statement_timeout_ms = (uint32_t)frontend->limits.statement_timeout_ms,
        .tenants = frontend->claims->tenants,
        .tenant_count = frontend->claims->tenant_count,
        .may_write = frontend->claims->may_write,
    };
    struct probe_subject subject = {
        query->template, ref_statement(ref), query_text_values(frontend, query, TRIAL_NAME),
        literals->items, literals->count,    types};
    return probe_of_template(&request, &subject);
}

static uint64_t fixed_literals(const struct probe *probe, struct statement_ref ref)
{
    return ref.query->template->serves_shape ? probe->verdict.fixed_literals : 0;
}

static bool refuse_rejected(const struct frontend *frontend, const struct probe *probe,
                            struct statement_ref ref, struct refusal *refusal)
{
    if (probe->verdict.outruns_rules ||
        ref.query->generation != frontend_rules(frontend)->generation) {
        refusal_set(refusal, "58000", "schema-not-current", "the schema has just changed");
        refusal_hint(refusal, "Try again.");
    } else if (probe->verdict.means_denied_operator) {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, "operator",
                    "an operator is not allowed for these types; cast both sides to built-in ones");
    } else {
        refusal_set(refusal, SQLSTATE_NOT_ALLOWED, CLASSIFY_VERIFIER_RULE,
                    "rowfence could not confirm that its rewrite of this statement is safe");
        refusal_hint(refusal, "This is a fault of rowfence's, and the operator has been alerted. "
                              "Another way to write the statement may work.");
    }
    return refusal_reason(refusal, "%s", probe->verdict.reason);
}

/* A tree names every column of its tables, which the client's encoding may be unable to spell. */
bool confirm_changes_encoding(const struct settings *settings)
{
    return (settings->frontend->encoding != encoding_utf8 || settings->encoding_touched) &&
           strcmp(frontend_rules(settings->frontend)->ruleset->catalog->encoding, "UTF8") == 0;
}

/* One statement changes the settings with its first rows, and puts them back with the rest. */
static void add_switch(const struct settings *settings, struct buf *sql)
{
    const struct catalog *catalog = frontend_rules(settings->frontend)->ruleset->catalog;
    const char *may_silence = catalog->server_version >= 150000
                                  ? "pg_catalog.has_parameter_privilege('log_min_messages', 'SET')"
                                  : "pg_catalog.current_setting('is_superuser')::boolean";
    bool recodes = confirm_changes_encoding(settings);
    const char *encoding = recodes ? "client_encoding" : "debug_pretty_print";
    buf_printf(
        sql,
        "SELECT pg_catalog.set_config(n, v, true) FROM ROWS FROM (pg_catalog.unnest(ARRAY["
        "CASE WHEN %s THEN 'log_min_messages' ELSE 'rowfence.unused' END, '%s', "
        "'debug_pretty_print', 'client_min_messages', 'debug_print_parse', "
        "'debug_print_parse', 'client_min_messages', '%s', CASE WHEN %s THEN 'log_min_messages' END"
        "]), pg_catalog.unnest(ARRAY['fatal', '%s', 'off', 'log', 'on', "
        "'off', pg_catalog.current_setting('client_min_messages'), "
        "pg_catalog.current_setting('%s'), "
        "pg_catalog.current_setting('log_min_messages')])) s (n, v) WHERE n IS NOT NULL",
        may_silence, encoding, encoding, may_silence, recodes ? "UTF8" : "off", encoding);
}

static void expect_unseen(struct reply_queue *queue, char request, struct statement_ref ref)
{
    queue_expect(queue, request, PROBING)->ref = ref_retain(ref);
}

static void run_switch(struct reply_queue *queue, uint32_t rows, struct statement_ref ref)
{
    wire_execute(queue_outbox(queue), SWITCH_NAME, rows);
    expect_unseen(queue, WIRE_EXECUTE, ref);
}

static void write_question(const struct settings *settings, const struct probe *probe,
                           struct buf *out)
{
    AUTO_BUF struct buf sql = {0};
    AUTO_BUF struct buf types = {0};
    buf_add_u16(&types, (uint16_t)probe->types.count);
    for (size_t i = 0; i < probe->types.count; i++)
        buf_add_u32(&types, probe->types.items[i]);
    /* What cannot be converted is refused when the statement itself is. */
    bool is_converted =
        !confirm_changes_encoding(settings) && settings->frontend->encoding != encoding_utf8;
    if (is_converted)
        (void)!encoding_from_utf8(settings->frontend->encoding, probe->sql.data, probe->sql.length,
                                  &sql);
    wire_parse(out, "", is_converted ? sql.data : probe->sql.data,
               cursor_over(types.data, types.length));
    if (probe->need == PROBE_NEEDS_TYPES)
        wire_target(out, WIRE_DESCRIBE, WIRE_STATEMENT, "");
}

/* It is dearer to plan than most probes, so it stays prepared until code could drop it. */
static void prepare_switch(struct settings *settings, struct statement_ref ref)
{
    struct reply_queue *queue = settings->queue;
    bool is_usual = !confirm_changes_encoding(settings);
    if (is_usual && queue->backend->has_switch && !queue->backend->holds_state)
        return;
    AUTO_BUF struct buf sql = {0};
    add_switch(settings, &sql);
    queue_target(queue, WIRE_CLOSE, WIRE_STATEMENT, SWITCH_NAME, SWALLOWED);
    queue_parse(queue, SWITCH_NAME, sql.data, (struct cursor){0}, PROBING)->ref = ref_retain(ref);
    queue->backend->has_switch = is_usual;
}

static void send_probe(struct settings *settings, struct statement_ref ref, struct probe *probe,
                       uint64_t key)
{
    struct reply_queue *queue = settings->queue;
    queue_target(queue, WIRE_CLOSE, WIRE_PORTAL, SWITCH_NAME, SWALLOWED);
    prepare_switch(settings, ref);
    wire_bind(queue_outbox(queue), SWITCH_NAME, SWITCH_NAME, NULL, 0);
    expect_unseen(queue, WIRE_BIND, ref);
    run_switch(queue, ROWS_TO_SWITCH_ON, ref);

    write_question(settings, probe, queue_outbox(queue));
    queue->backend->unnamed = 0;
    expect_unseen(queue, WIRE_PARSE, ref);
    queue->last->probe = probe;
    queue->last->verdict_key = key;
    queue->last->claims_code = ref_statement(ref)->flags & STATEMENT_LEAVES_STATE;
    queue_raise_barrier(queue, queue->last);
    run_switch(queue, 0, ref);
    queue_target(queue, WIRE_CLOSE, WIRE_PORTAL, SWITCH_NAME, SWALLOWED);
}

/* The statement then starts a transaction of its own, as it does once its verdict is known. */
static void end_probes_transaction(struct reply_queue *queue, struct statement_ref ref)
{
    queue_hidden_statement(queue, "BEGIN", ref);
    queue_hidden_statement(queue, "COMMIT", ref);
    /* These answers restart the statement's clock, so they must not wait for its end. */
    queue_flush(queue);
}

/* Whether all its tenants fit their holes, which the stand-ins need not. */
static bool fits_tenants(struct frontend *frontend, struct statement_ref ref,
                         struct refusal *refusal)
{
    const struct template_step *step = ref_statement(ref)->steps;
    const struct template *template = ref.query->template;
    struct template_values values = query_text_values(frontend, ref.query, TRIAL_NAME);
    AUTO_BUF struct buf unused = {0};
    for (size_t left = ref_statement(ref)->step_count; left; left--, step++) {
        for (size_t i = step->first_piece; i < step->first_piece + step->piece_count; i++) {
            buf_truncate(&unused, 0);
            if (template->pieces[i].kind == PIECE_TENANT &&
                !render_piece(template, &template->pieces[i], &values, &unused, refusal))
                return false;
        }
    }
    return true;
}

/* False on a refusal. Leaves a probe in `open` if only the server can settle it. */
static bool examine(struct settings *settings, struct statement_ref ref, struct cursor types,
                    struct probe **open, struct refusal *refusal)
{
    *open = NULL;
    if (is_confirmed(settings, ref, types))
        return true;
    if (!fits_tenants(settings->frontend, ref, refusal))
        return false;
    struct probe *probe = make_probe(settings->frontend, ref, types);
    bool passes =
        probe->verdict.is_confirmed || refuse_rejected(settings->frontend, probe, ref, refusal);
    if (passes && probe->need != PROBE_NEEDS_NOTHING) {
        *open = probe;
        return true;
    }
    if (passes && !fixed_literals(probe, ref))
        remember(ref, (struct confirmation){.key = CONFIRMED_EVERYWHERE}, 0);
    probe_free(probe);
    return passes;
}

bool confirm_statement(struct settings *settings, struct statement_ref ref, struct cursor types,
                       struct refusal *refusal)
{
    struct probe *probe;
    if (!examine(settings, ref, types, &probe, refusal))
        return false;
    if (!probe)
        return true;
    pin_send(settings, ref);
    bool is_apart = queue_between_transactions(settings->queue);
    send_probe(settings, ref, probe, circumstances(settings->frontend, types));
    if (is_apart)
        end_probes_transaction(settings->queue, ref);
    return true;
}

static bool may_move_path(const struct settings *settings,
                          const struct template_statement *statement)
{
    bool is_all = (statement->kind == STATEMENT_RESET && !statement->name[0]) ||
                  statement->kind == STATEMENT_DISCARD_ALL;
    return is_all || (statement->flags & STATEMENT_MOVES_PATH) ||
           ((statement->flags & STATEMENT_CHANGES_SETTINGS) &&
            strcasecmp(statement->name, "search_path") == 0) ||
           (settings->path_marks && statement_controls_transaction(statement));
}

/* Several statements of one Query form a transaction block. Sent in parts, they do not. */
static bool needs_block_of_query(const struct template *template)
{
    for (size_t i = 0; i < template->statement_count; i++) {
        const struct template_statement *statement = &template->statements[i];
        if (statement->kind == STATEMENT_BEGIN)
            break;
        if (statement->kind == STATEMENT_DECLARE || statement->kind == STATEMENT_SET_CONSTRAINTS ||
            (statement->flags & STATEMENT_LOCAL) ||
            (statement->kind == STATEMENT_QUERY && is_confirmed_everywhere(statement)))
            return true;
    }
    return false;
}

/*
 * Asking about all statements first would report the second one's error before the first had run.
 * So that is done only where sending them in parts would change more.
 */
static bool may_probe_ahead(const struct reply_queue *queue, const struct template *template)
{
    if (queue->backend->in_doubt || queue->batch_open)
        return false;
    return template->statement_count == 1 ||
           (queue->status == STATUS_IDLE && needs_block_of_query(template));
}

bool confirm_query(struct settings *settings, struct query_text *query)
{
    const struct template *template = query->template;
    AUTO_ARENA struct arena arena = {0};
    struct open {
        struct probe *probe;
        size_t index;
    };
    LIST_OF(struct open) open = {0};
    bool is_whole = true;
    bool path_moved = false;
    bool may_probe = may_probe_ahead(settings->queue, template);
    for (struct statement_ref ref = {query, 0}; is_whole && ref.index < template->statement_count;
         ref.index++) {
        const struct template_statement *statement = ref_statement(ref);
        struct probe *probe = NULL;
        struct refusal ignored;
        /* Making the probe of a long statement takes time, so it is not made just to be dropped. */
        is_whole = (may_probe || !statement->tables[0] ||
                    is_confirmed(settings, ref, (struct cursor){0})) &&
                   examine(settings, ref, (struct cursor){0}, &probe, &ignored) &&
                   (!path_moved || is_confirmed_everywhere(statement));
        if (probe)
            LIST_ADD(&arena, open, (struct open){probe, ref.index});
        path_moved |= may_move_path(settings, statement) ||
                      (probe && statement->flags & STATEMENT_CHANGES_SETTINGS);
    }
    if (!open.count)
        return is_whole;
    is_whole &= may_probe;
    bool is_apart = queue_between_transactions(settings->queue);
    for (size_t i = 0; i < open.count; i++) {
        if (is_whole)
            send_probe(settings, (struct statement_ref){query, open.items[i].index},
                       open.items[i].probe, circumstances(settings->frontend, (struct cursor){0}));
        else
            probe_free(open.items[i].probe);
    }
    if (is_whole && is_apart)
        end_probes_transaction(settings->queue, (struct statement_ref){query, 0});
    return is_whole;
}

static void charge_log(struct settings *settings, size_t bytes)
{
    struct frontend *frontend = settings->frontend;
    if (!settings->queue->backend->silences_log)
        frontend->paused_until_us = frontend->host->charge_server_log(frontend->context, bytes);
}

bool confirm_drops_notice(struct settings *settings, struct reply *reply, size_t length)
{
    if (!reply->probe || length <= MAX_TREE_BYTES)
        return false;
    charge_log(settings, length + reply->probe->sql.length);
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_OVER_LIMIT, "too-long",
                "the statement is too complex: its parse tree is over %d MB", MAX_TREE_BYTES >> 20);
    refusal_hint(&refusal, "Split it into smaller statements, or use COPY.");
    free(reply->refusal);
    reply->refusal = refusal_copy(&refusal);
    return true;
}

void confirm_take_notice(struct settings *settings, struct reply *reply,
                         const struct wire_report *notice)
{
    const char *const *fields = notice->fields;
    /* Reading a literal can run a domain's constraint, whose own trees have a context. */
    if (!reply->probe || !fields[FIELD_DETAIL] || fields[FIELD_CONTEXT] || !fields[FIELD_ROUTINE] ||
        strcmp(fields[FIELD_ROUTINE], "elog_node_display") != 0 ||
        strcmp(fields[FIELD_MESSAGE], "parse tree:") != 0)
        return;
    buf_truncate(&reply->answer, 0);
    buf_add_text(&reply->answer, fields[FIELD_DETAIL]);
    /* The log has the statement beside its tree. */
    charge_log(settings, reply->answer.length + reply->probe->sql.length);
}

static void take_types(struct settings *settings, struct reply *reply)
{
    struct cursor body = cursor_over(reply->answer.data, reply->answer.length);
    size_t count = cursor_u16(&body);
    AUTO_FREE oid *types = xcalloc(count + 1, sizeof *types);
    for (size_t i = 0; i < count; i++)
        types[i] = cursor_u32(&body);
    probe_take_types(reply->probe, frontend_rules(settings->frontend)->ruleset, types, count);
}

static void take_verdict(struct settings *settings, const struct reply *reply)
{
    const struct template_statement *statement = ref_statement(reply->ref);
    uint32_t news = reply->probe->verdict.flags & ~statement->flags;
    struct confirmation verdict = {.fixed_literals = fixed_literals(reply->probe, reply->ref)};
    if (!settings->path_is_guessed)
        verdict.key = with_literals(reply->verdict_key, reply->ref.query, verdict.fixed_literals);
    remember(reply->ref, verdict, news);
    if (!news)
        return;
    reset_note(settings->queue->backend, news);
    pin_note(settings->queue->backend, statement, news);
    settings->path_is_guessed |= (news & STATEMENT_MOVES_PATH) != 0;
}

/* What is queued behind the probe was decided by the rewriter's flags. */
static bool would_show_waiting_key(const struct settings *settings, const struct reply *reply)
{
    return settings->deferral.possible_misses &&
           reply->probe->verdict.flags & STATEMENT_LEAVES_STATE && !reply->claims_code;
}

/* After the probe has taken an answer. Returns whether the reply is complete. */
static bool go_on(struct settings *settings, struct reply *reply)
{
    const struct probe *probe = reply->probe;
    struct backend *backend = settings->queue->backend;
    bool waits = probe->need == PROBE_NEEDS_NOTHING && probe->verdict.outruns_rules &&
                 settings->frontend->group->now_us - settings->queue->clock_us < RULES_PATIENCE_US;
    reply->outdated_rules = waits ? frontend_rules(settings->frontend)->generation : 0;
    if (waits)
        return false;
    buf_free(&reply->answer);
    if (probe->need == PROBE_NEEDS_NOTHING && probe->verdict.is_confirmed) {
        take_verdict(settings, reply);
        if (!would_show_waiting_key(settings, reply))
            return true;
        struct refusal refusal;
        refusal_set(&refusal, SQLSTATE_NOT_SUPPORTED, "unchecked-value",
                    "the statement runs the database's code while a deferred key is unchecked");
        refusal_hint(&refusal, "Run SET CONSTRAINTS ALL IMMEDIATE first.");
        reply->refusal = refusal_copy(&refusal);
    }
    if (probe->need == PROBE_NEEDS_NOTHING && !reply->refusal) {
        struct refusal refusal;
        refuse_rejected(settings->frontend, probe, reply->ref, &refusal);
        reply->refusal = refusal_copy(&refusal);
    }
    /* This reply is the first, and its barrier is up, so the server has nothing else to answer. */
    if (reply->refusal)
        wire_parse(&backend->stream->out, "", FAILING_SQL, (struct cursor){0});
    else
        write_question(settings, probe, &backend->stream->out);
    wire_empty(&backend->stream->out, WIRE_FLUSH);
    return false;
}

bool confirm_resume(struct settings *settings, struct reply *reply)
{
    if (!reply->outdated_rules)
        return false;
    const struct rules *rules = frontend_rules(settings->frontend);
    if (rules->generation != reply->outdated_rules)
        probe_take_tree(reply->probe, rules->ruleset, buf_text(&reply->answer),
                        reply->answer.length);
    return go_on(settings, reply);
}

bool confirm_take_answer(struct settings *settings, struct reply *reply,
                         const struct message *message)
{
    struct probe *probe = reply->probe;
    struct cursor body = message->body;
    if (!probe) {
        if (message->type == WIRE_COMMAND_COMPLETE)
            settings->queue->backend->silences_log =
                wire_tag_count(cursor_text(&body)) == ROWS_TO_SWITCH_OFF;
        return true;
    }
    if (message->type == WIRE_PARAMETER_DESCRIPTION) {
        buf_truncate(&reply->answer, 0);
        buf_add(&reply->answer, body.next, body.left);
    }
    if (probe->need == PROBE_NEEDS_TYPES && message->type != WIRE_ROW_DESCRIPTION)
        return false;
    if (probe->need == PROBE_NEEDS_TYPES)
        take_types(settings, reply);
    else if (!reply->refusal)
        probe_take_tree(probe, frontend_rules(settings->frontend)->ruleset,
                        buf_text(&reply->answer), reply->answer.length);
    return go_on(settings, reply);
}
