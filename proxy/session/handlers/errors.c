/* Turns the server's errors and notices into those that a private database would have given. */
#include <stdio.h>
#include <stdlib.h>

#include "common/words.h"
#include "plan/staging.h"
#include "proxy/session/handlers/handlers.h"
#include "verify/statement_probe.h"

enum {
    MOST_INTERRUPTIONS = 20,
    ORDINARY_FIELD_BYTES = 64 * 1024
};

static struct statement_ref ref_of(const struct reply *reply)
{
    return reply->execution ? reply->execution->ref : reply->ref;
}

/* A position in what the server got becomes one in the client's text, or 0. */
static size_t map_position(const struct frontend *frontend, const struct reply *reply,
                           const char *position)
{
    if (reply && reply->probe && position)
        return probe_source_position(reply->probe, reply->ref.query->sql,
                                     strtoul(position, NULL, 10));
    if (!reply || !reply->step || !position)
        return 0;
    size_t in_query = strtoul(position, NULL, 10);
    if (in_query <= reply->characters_before)
        return 0;
    struct statement_ref ref = ref_of(reply);
    struct statement_name name = backend_statement_name(reply->kept);
    struct template_values values =
        query_text_values(frontend, ref.query, reply->kept ? name.text : TRIAL_NAME);
    return render_source_position(ref.query->template, reply->step, &values,
                                  in_query - reply->characters_before);
}

/* Puts the client's name for a statement in place of the server's. */
static char *restore_name(const struct reply *reply, const char *message)
{
    if (!reply || !reply->kept)
        return NULL;
    struct statement_name name = backend_statement_name(reply->kept);
    const char *found = strstr(message, name.text);
    if (!found)
        return NULL;
    const char *own = reply->prepared ? reply->prepared->name : ref_statement(ref_of(reply))->name;
    return xasprintf("%.*s%s%s", (int)(found - message), message, own, found + strlen(name.text));
}

/* Puts the table that a COPY loads in the place of its staging table. */
static char *restore_table(const struct frontend *frontend, const struct reply *reply,
                           const char *context)
{
    const char *found = context ? strstr(context, STAGING_PREFIX) : NULL;
    if (!found || !reply || !ref_of(reply).query)
        return NULL;
    struct statement_ref ref = ref_of(reply);
    const struct relation *table =
        catalog_relation_by_id(frontend_rules(frontend)->ruleset->catalog,
                               staging_target(ref.query->template, ref_statement(ref)));
    AUTO_BUF struct buf name = {0};
    if (!table || !encoding_from_utf8(frontend->encoding, table->name, strlen(table->name), &name))
        return NULL;
    const char *numbers = found + strlen(STAGING_PREFIX);
    return xasprintf("%.*s%s%s", (int)(found - context), context, buf_text(&name),
                     numbers + strspn(numbers, "0123456789_"));
}

/* An error can quote a whole value, and would otherwise carry it past the limit on results. */
static void drop_huge_fields(struct wire_report *report, int64_t bytes_returned)
{
    size_t most =
        bytes_returned > ORDINARY_FIELD_BYTES ? (size_t)bytes_returned : ORDINARY_FIELD_BYTES;
    for (size_t i = 0; bytes_returned && i < COUNT_OF(report->fields); i++) {
        if (report->fields[i] && strlen(report->fields[i]) > most)
            report->fields[i] = "this text is over the limit bytes_returned";
    }
}

static void relay(struct reply_queue *queue, char type, struct wire_report *report)
{
    const struct reply *reply = queue->first;
    char digits[24];
    size_t position = map_position(queue->frontend, reply, report->fields[FIELD_POSITION]);
    snprintf(digits, sizeof digits, "%zu", position);
    AUTO_FREE char *renamed = restore_name(reply, report->fields[FIELD_MESSAGE]);

    struct wire_report copy = *report;
    copy.fields[FIELD_POSITION] = position ? digits : NULL;
    if (renamed)
        copy.fields[FIELD_MESSAGE] = renamed;
    if (!censor_report(queue->frontend, type, &copy))
        return;
    AUTO_FREE char *context = restore_table(queue->frontend, reply, copy.fields[FIELD_CONTEXT]);
    if (context)
        copy.fields[FIELD_CONTEXT] = context;
    drop_huge_fields(&copy, queue->frontend->limits.bytes_returned);
    report_write(&queue->frontend->client->out, type, &copy);
}

static void end_with(struct reply_queue *queue, const struct wire_report *report)
{
    struct refusal reason;
    refusal_set(&reason, report->fields[FIELD_SQLSTATE], NO_RULE, "%s",
                report->fields[FIELD_MESSAGE]);
    batch_end_session(queue, &reason);
}

/* A client's own short statement_timeout can interrupt the proxy's queries too. */
static void take_own_error(struct handlers *handlers, struct reply *reply,
                           const struct wire_report *report)
{
    /* That is done for another session, which then only loses its values. */
    if (reply->saves_sequences) {
        reply->interrupted = true;
        return;
    }
    if (strcmp(report->fields[FIELD_SQLSTATE], SQLSTATE_CANCELLED) != 0 ||
        handlers->queue->timed_out_us || ++handlers->interruptions > MOST_INTERRUPTIONS) {
        end_with(handlers->queue, report);
        return;
    }
    reply->interrupted = true;
    if (reply->delivery == RESETTING)
        reset_again(handlers->queue->backend);
}

/* The execution that an error ends, which may have failed as early as its Parse. */
static struct execution *failed_execution(const struct reply *reply)
{
    struct statement_ref ref = ref_of(reply);
    for (const struct reply *later = reply; later && (!reply->refusal || reply->probe);
         later = later->next) {
        struct execution *execution = later->execution;
        if (execution && execution->ref.query == ref.query && execution->ref.index == ref.index)
            return execution;
        if (execution)
            break;
    }
    return NULL;
}

/* PostgreSQL reads a message, and finds what it names, before it looks at the transaction. */
static bool precedes_transaction(const struct reply *reply, const struct refusal *refusal)
{
    return !reply->ref.query || strcmp(refusal->sqlstate, SQLSTATE_SYNTAX) == 0 ||
           strcmp(refusal->sqlstate, SQLSTATE_BAD_ENCODING) == 0;
}

/* Whether the error stands for a refusal of the proxy's. */
static bool find_refusal(const struct settings *settings, const struct reply *reply,
                         const struct wire_report *report, struct refusal *refusal)
{
    const struct reply_queue *queue = settings->queue;
    const char *sqlstate = report->fields[FIELD_SQLSTATE];
    const char *message = report->fields[FIELD_MESSAGE];
    if (reply->refusal || (reply->execution && reply->execution->overrun)) {
        *refusal = reply->refusal ? *reply->refusal : *reply->execution->overrun;
        return true;
    }
    if (strcmp(sqlstate, SQLSTATE_CANCELLED) == 0 && limits_caused_cancel(settings, message)) {
        limits_explain_timeout(queue->frontend, refusal);
        return true;
    }
    return limits_recognize_error(queue->frontend, message, refusal) ||
           refusal_from_server_error(sqlstate, message, refusal);
}

static bool is_key_violation(const char *sqlstate)
{
    return strcmp(sqlstate, SQLSTATE_UNIQUE) == 0 || strcmp(sqlstate, SQLSTATE_EXCLUSION) == 0;
}

static void take_error(struct names *names, struct reply *reply, struct wire_report *report)
{
    /* The schema has changed under a statement that the server keeps. */
    const char *routine = report->fields[FIELD_ROUTINE];
    if (routine && strcmp(routine, "RevalidateCachedQuery") == 0) {
        names->queue->backend->spoiled = true;
        if (replay_batch(names->queue))
            return;
    }

    const char *sqlstate = report->fields[FIELD_SQLSTATE];
    struct execution before_execution = {.ref = reply->ref, .count = -1};
    struct execution *execution = failed_execution(reply);
    if (execution && ref_statement(execution->ref)->kind == STATEMENT_COMMIT)
        names->settings->deferral.ends_with_batch = true;
    execution = execution ? execution : &before_execution;

    struct refusal refusal;
    bool refused = find_refusal(names->settings, reply, report, &refusal);
    if (refused && !reply->logged)
        record_refusal(names->frontend, execution, &refusal);
    else if (!refused && is_key_violation(sqlstate))
        record_key_violation(names->frontend, execution, report);
    else if (!refused)
        record_execution(names->frontend, execution, AUDIT_FAILED, sqlstate,
                         reply->request == WIRE_SYNC ? "the transaction failed to commit" : NULL);
    execution->announced = false;

    bool already_failed = strcmp(sqlstate, SQLSTATE_IN_FAILED_TRANSACTION) == 0;
    if (refused && (!already_failed || precedes_transaction(reply, &refusal)))
        batch_send_refusal(names->frontend, &refusal, ref_of(reply).query);
    else
        relay(names->queue, WIRE_ERROR, report);

    queue_restart_clock(names->queue);
    /* No other message of the client's is taken while a probe is under way. */
    bool replaces_unnamed =
        (reply->delivery == PROBING ? names->queue->last : reply)->replaces_unnamed;
    if (queue_abandon_batch(names->queue))
        batch_sync(names->queue);
    if (replaces_unnamed)
        names_forget_unnamed(names);
}

static bool finds_staging_table(const struct reply *reply, const struct wire_report *notice)
{
    return reply && reply->delivery == SWALLOWED &&
           strcmp(notice->fields[FIELD_SQLSTATE], SQLSTATE_DUPLICATE_TABLE) == 0;
}

/*
 * Text search runs on hidden rows too, to check what an index has found. So "word is too long to be
 * indexed" may be about one of those, and one may decide how often a query's stop words are noted.
 */
static bool is_from_text_search(const struct wire_report *notice)
{
    const char *file = notice->fields[FIELD_FILE];
    return file && words_contain("ts_parse.c tsquery.c tsquery_cleanup.c", file);
}

void errors_take(struct handlers *handlers, const struct message *message)
{
    struct reply *reply = handlers->queue->first;
    bool own = reply && reply_is_own_query(reply);
    struct wire_report report;
    bool probes = reply && reply->delivery == PROBING;
    struct cursor body = message->body;
    AUTO_BUF struct buf converted = {0};
    if (probes && reply->probe && message->type == WIRE_ERROR &&
        confirm_changes_encoding(handlers->settings)) {
        (void)!encoding_from_utf8(handlers->frontend->encoding, body.next, body.left, &converted);
        body = cursor_over(converted.data, converted.length);
    }
    if (!report_read(body, &report)) {
        batch_violation(handlers->queue, "the server sent a malformed report");
    } else if (message->type == WIRE_NOTICE) {
        if (probes)
            confirm_take_notice(handlers->settings, reply, &report);
        else if (!own && !finds_staging_table(reply, &report) && !is_from_text_search(&report))
            relay(handlers->queue, WIRE_NOTICE, &report);
    } else if (!reply || report_is_fatal(&report)) {
        end_with(handlers->queue, &report);
    } else if (own) {
        take_own_error(handlers, reply, &report);
    } else {
        take_error(handlers->names, reply, &report);
    }
}
