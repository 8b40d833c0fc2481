/* Totals by tenant, query shape, rule and time. Every table but that of the tenants has a bound. */
#pragma once

#include "audit/read/record.h"
#include "common/buf.h"
#include "common/map.h"

enum {
    SUMMARY_PERIODS = 120,
    SUMMARY_ALERTS = 200,
    SUMMARY_SHAPE_ID_LENGTH = 16,
};

/* Of statements. A write counts once, by its outcome. */
struct tally {
    int64_t statements;
    int64_t refused;
    int64_t failed;
    int64_t rows;
    int64_t total_us;
    int64_t slowest_us;
};

struct tenant_summary {
    char *name;
    struct tally tally;
    int64_t cross_tenant_writes;
    int64_t blocked; /* the larger of the next two: a run logs each target once, then its total */
    int64_t blocked_targets;
    int64_t blocked_in_ended_runs;
    int64_t api_calls;
    int64_t api_refused;
    int64_t runs;
    int64_t alerts;
};

struct shape_summary {
    char id[SUMMARY_SHAPE_ID_LENGTH + 1]; /* the same in every report */
    char *text;
    struct tally tally;
};

/* Refused statements and API calls. */
struct rule_summary {
    char *name;
    int64_t count;
    struct map counts; /* from a tenant to its int64_t */
    char *top_tenant;
    int64_t top_count;
    struct buf reason; /* of the latest */
    struct buf example;
};

struct period {
    int64_t allowed;
    int64_t failed;
    int64_t refused; /* also API calls, and blocked attempts */
};

/* A zeroed struct is empty. */
struct summary {
    int64_t records;
    int64_t first_us;
    int64_t last_us;
    struct tally tally;
    int64_t failed_logins;
    struct map tenants;
    struct map shapes;
    struct map rules;

    int64_t start_us;
    int64_t period_us;
    struct period periods[SUMMARY_PERIODS];

    int64_t alert_count;
    struct buf alerts[SUMMARY_ALERTS]; /* the latest ones' lines; `alert_count` wraps around it */

    struct buf shape_key;
    struct buf shape_text;
    struct buf clipped;
};

void summary_free(struct summary *summary);
/* Returns the shape that a statement was counted under, or NULL. */
const struct shape_summary *summary_add(struct summary *summary, const struct record *record);

/* It has an alert, or did what would raise one even if no monitor was running. */
bool summary_stands_out(const struct tenant_summary *tenant);

/* Each returns an array for free(), of as many as the table has, with the most notable first. */
NEVER_NULL const struct tenant_summary **summary_tenants(const struct summary *summary);
NEVER_NULL const struct rule_summary **summary_rules(const struct summary *summary);
NEVER_NULL const struct shape_summary **summary_shapes(const struct summary *summary);

/* The stored line of one of the latest alerts, from 0 for the newest; NULL past the last. */
const struct buf *summary_alert(const struct summary *summary, size_t index);
