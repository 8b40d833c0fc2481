#include "audit/monitor/metrics.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/format.h"

enum {
    MOST_RULES = 256
};

static const int64_t bucket_bounds_us[METRICS_DURATION_BUCKETS] = {
    100,   250,    500,    1000,    2500,    5000,     10000,
    25000, 100000, 250000, 1000000, 2500000, 10000000, 30000000};

void metrics_free(struct metrics *metrics)
{
    map_free(&metrics->refusals, free);
}

static bool needs_no_escape(const char *label)
{
    size_t plain = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    return plain && !label[plain];
}

static void count_refusal(struct metrics *metrics, const char *rule)
{
    if (!map_get_text(&metrics->refusals, rule) &&
        (metrics->refusals.count >= MOST_RULES || !needs_no_escape(rule)))
        rule = "other";
    uint64_t *count = map_get_text(&metrics->refusals, rule);
    if (!count) {
        count = xcalloc(1, sizeof *count);
        map_put_text(&metrics->refusals, rule, count);
    }
    ++*count;
}

static void count_duration(struct metrics *metrics, int64_t duration_us)
{
    size_t bucket = 0;
    while (bucket < METRICS_DURATION_BUCKETS && duration_us > bucket_bounds_us[bucket])
        bucket++;
    metrics->durations[bucket]++;
    metrics->total_duration_us += duration_us > 0 ? (uint64_t)duration_us : 0;
}

void metrics_count(struct metrics *metrics, const struct signal *signal)
{
    uint64_t amount = signal->amount > 0 ? (uint64_t)signal->amount : 0;
    if (signal->verdict > AUDIT_REFUSED)
        return;
    switch (signal->kind) {
    case SIGNAL_STATEMENT:
        metrics->statements[signal->verdict]++;
        metrics->rows += amount;
        if (signal->verdict == AUDIT_REFUSED)
            count_refusal(metrics, signal->detail);
        else
            count_duration(metrics, signal->duration_us);
        break;
    case SIGNAL_LOGIN:
        metrics->logins[signal->verdict]++;
        break;
    case SIGNAL_API_CALL:
        metrics->api_calls[signal->verdict]++;
        break;
    case SIGNAL_RUN:
        metrics->runs++;
        break;
    case SIGNAL_BLOCKED:
        metrics->blocked++;
        break;
    case SIGNAL_SECRET:
        metrics->secret_uses++;
        break;
    case SIGNAL_RECORDS_LOST:
        metrics->lost_records += amount;
        break;
    default:
        break;
    }
}

/* Prints one metric at a time. */
struct family {
    struct buf *out;
    const char *name;
};

static struct family begin(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP rowfence_%s %s\n# TYPE rowfence_%s %s\n", name, help, name, type);
    return (struct family){out, name};
}

static void add(struct family family, uint64_t value)
{
    buf_printf(family.out, "rowfence_%s %" PRIu64 "\n", family.name, value);
}

static void add_labelled(struct family family, const char *label, const char *text, uint64_t value)
{
    buf_printf(family.out, "rowfence_%s{%s=\"%s\"} %" PRIu64 "\n", family.name, label, text, value);
}

static void add_verdicts(struct family family, const uint64_t *counts)
{
    for (enum audit_verdict verdict = AUDIT_OK; verdict <= AUDIT_REFUSED; verdict++)
        add_labelled(family, "verdict", audit_verdict_names[verdict], counts[verdict]);
}

static void print_durations(const struct metrics *metrics, struct buf *out)
{
    begin(out, "statement_duration_seconds", "histogram", "Time taken by statements that ran.");
    struct family buckets = {out, "statement_duration_seconds_bucket"};
    uint64_t count = 0;
    for (size_t i = 0; i < METRICS_DURATION_BUCKETS; i++) {
        AUTO_FREE char *bound = xasprintf("%g", (double)bucket_bounds_us[i] / 1e6);
        count += metrics->durations[i];
        add_labelled(buckets, "le", bound, count);
    }
    count += metrics->durations[METRICS_DURATION_BUCKETS];
    add_labelled(buckets, "le", "+Inf", count);
    buf_printf(out, "rowfence_statement_duration_seconds_sum %.6f\n",
               (double)metrics->total_duration_us / 1e6);
    add((struct family){out, "statement_duration_seconds_count"}, count);
}

static void print_counters(const struct metrics *metrics, struct buf *out)
{
    add_verdicts(begin(out, "statements_total", "counter", "Statements."), metrics->statements);
    struct family refusals = begin(out, "refusals_total", "counter", "Refused statements.");
    for (struct map_walk walk = {0}; map_next(&metrics->refusals, &walk);)
        add_labelled(refusals, "rule", walk.key, *(const uint64_t *)walk.value);
    add(begin(out, "rows_total", "counter", "Rows returned or changed."), metrics->rows);
    add_verdicts(begin(out, "logins_total", "counter", "Login attempts."), metrics->logins);
    add(begin(out, "sandbox_runs_total", "counter", "Sandbox runs started."), metrics->runs);
    add(begin(out, "blocked_attempts_total", "counter", "Attempts to leave a sandbox's network."),
        metrics->blocked);
    add_verdicts(begin(out, "api_calls_total", "counter", "Calls to the API gateway."),
                 metrics->api_calls);
    add(begin(out, "secret_uses_total", "counter", "Uses of an API's secret."),
        metrics->secret_uses);
    struct family alerts = begin(out, "alerts_total", "counter", "Alerts raised.");
    for (size_t kind = 0; kind < ALERT_KIND_COUNT; kind++)
        add_labelled(alerts, "alert", alert_kind_names[kind], metrics->alerts[kind]);
    add(begin(out, "webhook_failures_total", "counter", "Alerts that never reached the webhook."),
        metrics->webhook_failures);
    add(begin(out, "audit_records_lost_total", "counter", "Records left out of the audit log."),
        metrics->lost_records);
}

void metrics_print(const struct metrics *metrics, const struct monitor_gauges *gauges,
                   struct buf *out)
{
    add_labelled(begin(out, "build_info", "gauge", "The release."), "version", ROWFENCE_VERSION, 1);
    add(begin(out, "healthy", "gauge", "Whether statements can be served."),
        gauges->healthy && !gauges->schema_is_stale && metrics->failing_writers <= 0);
    add(begin(out, "audit_log_writable", "gauge", "Whether the audit log can be written."),
        metrics->failing_writers <= 0);
    add(begin(out, "clients", "gauge", "Connected clients."), (uint64_t)gauges->clients);
    add(begin(out, "clients_waiting", "gauge", "Clients waiting for a server connection."),
        (uint64_t)gauges->clients_waiting);
    struct family servers = begin(out, "server_connections", "gauge", "Database connections.");
    add_labelled(servers, "state", "busy", (uint64_t)gauges->servers_busy);
    add_labelled(servers, "state", "idle", (uint64_t)gauges->servers_idle);
    print_counters(metrics, out);
    print_durations(metrics, out);
}
