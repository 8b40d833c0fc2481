/* The `audit`, `metrics` and `alerts` sections of the configuration. */
#pragma once

#include "common/base.h"

enum alert_kind {
    ALERT_REFUSALS,
    ALERT_CROSS_TENANT_WRITES,
    ALERT_BLOCKED_NETWORK,
    ALERT_FAILED_LOGINS,
    ALERT_UNUSUAL_READS,
    ALERT_UNUSUAL_CALLS,
    ALERT_REJECTED_REWRITES,
    ALERT_KIND_COUNT,
};

/* As the configuration, the log and the metrics spell them. */
extern const char *const alert_kind_names[ALERT_KIND_COUNT];

struct alert_options {
    const char *webhook; /* a URL, or NULL */
    int64_t window_ms;
    int64_t quiet_ms;                     /* before the same alert is raised again */
    int64_t thresholds[ALERT_KIND_COUNT]; /* events in one window; 0 turns the alert off */
    int64_t unusual_factor;               /* how many times its own norm a tenant must exceed */
    bool blocks[ALERT_KIND_COUNT];
};

enum {
    AUDIT_BUDGET_AUTOMATIC = -1
};

/* A zeroed struct logs everything but parameters, keeps it for ever and raises no alert. */
struct audit_options {
    bool disabled;
    bool log_parameters;
    bool redact_literals;
    int64_t rotate_bytes; /* 0 rotates by day only */
    int64_t budget_bytes; /* for each tenant and day; 0 for no limit */
    int64_t keep_ms;
    const char *metrics_listen; /* a numeric loopback HOST:PORT, or NULL */
    struct alert_options alerts;
};
