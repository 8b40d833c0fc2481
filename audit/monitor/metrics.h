/* Counts signals, and prints the counts in Prometheus's text format. */
#pragma once

#include "audit/audit.h"
#include "audit/monitor.h"
#include "audit/signal.h"
#include "common/map.h"

enum {
    METRICS_DURATION_BUCKETS = 14
};

/* A zeroed struct is ready. */
struct metrics {
    uint64_t statements[AUDIT_REFUSED + 1];
    uint64_t logins[AUDIT_REFUSED + 1];
    uint64_t api_calls[AUDIT_REFUSED + 1];
    struct map refusals; /* from a rule to its count */
    uint64_t durations[METRICS_DURATION_BUCKETS + 1];
    uint64_t total_duration_us;
    uint64_t rows;
    uint64_t runs;
    uint64_t blocked;
    uint64_t secret_uses;
    uint64_t lost_records;
    uint64_t alerts[ALERT_KIND_COUNT];
    uint64_t webhook_failures;
    int64_t failing_writers;
};

void metrics_free(struct metrics *metrics);
void metrics_count(struct metrics *metrics, const struct signal *signal);
void metrics_print(const struct metrics *metrics, const struct monitor_gauges *gauges,
                   struct buf *out);
