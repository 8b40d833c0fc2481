/* The limits on a statement's time and size. They are kept here, where no SET can reach them. */
#include <inttypes.h>

#include "proxy/session/execution/execution.h"

#define COUNT_SETTING "'rowfence.rows_changed'"
#define COUNT_MARKER "rowfence: too many rows changed"
#define ROWS_CHANGED_SO_FAR                                                            \
    "(SELECT coalesce(pg_catalog.sum(pg_catalog.pg_stat_get_xact_tuples_inserted(oid)" \
    " + pg_catalog.pg_stat_get_xact_tuples_updated(oid)"                               \
    " + pg_catalog.pg_stat_get_xact_tuples_deleted(oid)), 0) FROM pg_catalog.pg_class" \
    " WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't')"

enum {
    CANCEL_INTERVAL_US = 1000000,
    MOST_CANCELS = 5,
    /* The server's clock and ours start a little apart. Its own timeout needs no cancel. */
    CLOCK_SLACK_MS = 50,
    /* COPY TO sends a header and a trailer as if they were rows. Its tag has the exact count. */
    COPY_FRAME_MESSAGES = 2
};

static bool refuse_rows_changed(const struct frontend *frontend, struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_OVER_LIMIT, "rows-changed",
                "the statement went over the limit rows_changed (%" PRId64 "), and was undone",
                frontend->limits.rows_changed);
    return refusal_hint(refusal, "Change the rows in smaller batches.");
}

static void overrun_result(struct execution *execution, const char *rule, const char *limit,
                           int64_t value)
{
    struct refusal refusal;
    refusal_set(&refusal, SQLSTATE_OVER_LIMIT, rule,
                "the result is over the limit %s (%" PRId64 ")", limit, value);
    refusal_hint(&refusal, "Add a LIMIT, select less, or aggregate.");
    execution->overrun = refusal_copy(&refusal);
}

size_t limits_admit_rows(struct reply_queue *queue, struct execution *execution)
{
    /* A reload may set a limit after the statement was sent, too late to undo it. */
    const struct limits *limits =
        execution->has_barrier ? &queue->frontend->limits : &(struct limits){0};
    struct cursor unread = stream_unread(queue->backend->stream);
    struct message row;
    size_t admitted = 0;
    for (enum framing framing = FRAME_WHOLE; !execution->overrun && framing == FRAME_WHOLE;) {
        framing = wire_frame(cursor_over(unread.next + admitted, unread.left - admitted), &row);
        if (framing == FRAME_NONE || framing == FRAME_BROKEN ||
            (row.type != WIRE_DATA_ROW && row.type != WIRE_COPY_DATA))
            break;
        int64_t slack = row.type == WIRE_COPY_DATA ? COPY_FRAME_MESSAGES : 0;
        execution->rows++;
        execution->bytes += (int64_t)row.length;
        if (limits->rows_returned && execution->rows - slack > limits->rows_returned)
            overrun_result(execution, "rows-returned", "rows_returned", limits->rows_returned);
        else if (limits->bytes_returned && execution->bytes > limits->bytes_returned)
            overrun_result(execution, "bytes-returned", "bytes_returned", limits->bytes_returned);
        if (execution->overrun)
            frontend_cancel(queue->frontend);
        else
            admitted += WIRE_HEADER_BYTES + row.length;
    }
    return admitted;
}

void limits_check_count(struct frontend *frontend, struct execution *execution)
{
    const struct limits *limits = &frontend->limits;
    bool copied_out = ref_statement(execution->ref)->kind == STATEMENT_COPY_TO;
    bool counts_writes =
        execution->flags & STATEMENT_WRITES && strncmp(execution->ending_tag, "SELECT", 6) != 0;
    if (execution->overrun)
        return;
    if (copied_out && limits->rows_returned && execution->count > limits->rows_returned) {
        overrun_result(execution, "rows-returned", "rows_returned", limits->rows_returned);
    } else if (counts_writes && limits->rows_changed && execution->count > limits->rows_changed) {
        struct refusal refusal;
        refuse_rows_changed(frontend, &refusal);
        execution->overrun = refusal_copy(&refusal);
    }
}

/* No tag counts the rows that a WITH changes, but the server's statistics do. */
void limits_add_count_start(struct buf *sql)
{
    buf_add_text(sql, "SELECT pg_catalog.set_config(" COUNT_SETTING ", " ROWS_CHANGED_SO_FAR
                      "::pg_catalog.text, true)");
}

void limits_add_count_check(const struct frontend *frontend, struct buf *sql)
{
    buf_printf(sql,
               "SELECT (CASE WHEN pg_catalog.current_setting('track_counts') = 'on' AND %s"
               " - pg_catalog.current_setting(%s)::pg_catalog.int8 <= %" PRId64
               " THEN '0' ELSE '%s' END)::pg_catalog.text::pg_catalog.int4",
               ROWS_CHANGED_SO_FAR, COUNT_SETTING, frontend->limits.rows_changed, COUNT_MARKER);
}

bool limits_recognize_error(const struct frontend *frontend, const char *message,
                            struct refusal *refusal)
{
    if (!frontend->limits.rows_changed || !strstr(message, COUNT_MARKER))
        return false;
    refuse_rows_changed(frontend, refusal);
    return true;
}

static int64_t elapsed_ms(const struct reply_queue *queue)
{
    return (queue->frontend->group->now_us - queue->clock_us) / 1000;
}

/* Our clock can lag far behind in a pipeline. The message can be in another language. */
bool limits_caused_cancel(const struct settings *settings, const char *message)
{
    const struct reply_queue *queue = settings->queue;
    if (settings->timeout_is_limit && !settings->touched && strstr(message, "statement timeout"))
        return true;
    int64_t limit_ms = queue->frontend->limits.statement_timeout_ms;
    return queue->timed_out_us || (limit_ms && elapsed_ms(queue) + CLOCK_SLACK_MS >= limit_ms);
}

void limits_explain_timeout(const struct frontend *frontend, struct refusal *refusal)
{
    refusal_set(refusal, SQLSTATE_CANCELLED, "statement-timeout",
                "canceling statement due to statement timeout: the limit statement_timeout is "
                "%" PRId64 " ms",
                frontend->limits.statement_timeout_ms);
    refusal_hint(refusal, "SET can lower this limit but not raise it. Ask for less at a time.");
}

/* A cancel is lost when it meets the server between two messages, so it is repeated. */
static void stop_statement(struct reply_queue *queue)
{
    int64_t now = queue->frontend->group->now_us;
    if (!queue->timed_out_us)
        queue->timed_out_us = now;
    if (now - queue->timed_out_us < (int64_t)queue->cancels_sent * CANCEL_INTERVAL_US)
        return;
    /* The server heeds no cancel while it waits for the client, to send data or to take it. */
    if (queue->cancels_sent++ == MOST_CANCELS) {
        struct refusal reason;
        limits_explain_timeout(queue->frontend, &reason);
        batch_end_session(queue, &reason);
    } else if (queue->copying_in) {
        queue_end_copy(queue, WIRE_COPY_FAIL, cursor_over("timeout", sizeof "timeout"));
    } else {
        frontend_cancel(queue->frontend);
    }
}

void limits_check_time(struct reply_queue *queue)
{
    const struct limits *limits = &queue->frontend->limits;
    if (queue->ended || !queue->backend)
        return;
    if (queue->first) {
        if (limits->statement_timeout_ms &&
            elapsed_ms(queue) - CLOCK_SLACK_MS >= limits->statement_timeout_ms)
            stop_statement(queue);
    } else if (queue->frontend->waiting == WAITS_FOR_NOTHING && !queue_is_idle(queue) &&
               limits->idle_in_transaction_timeout_ms &&
               elapsed_ms(queue) >= limits->idle_in_transaction_timeout_ms) {
        struct refusal reason;
        refusal_set(&reason, SQLSTATE_IDLE_TOO_LONG, "idle-in-transaction",
                    "terminating connection due to idle-in-transaction timeout: the limit "
                    "idle_in_transaction_timeout is %" PRId64 " ms",
                    limits->idle_in_transaction_timeout_ms);
        batch_end_session(queue, &reason);
    }
}
