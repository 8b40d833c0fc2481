#include "audit/options.h"

const char *const alert_kind_names[ALERT_KIND_COUNT] = {
    [ALERT_REFUSALS] = "refusals",
    [ALERT_CROSS_TENANT_WRITES] = "cross_tenant_writes",
    [ALERT_BLOCKED_NETWORK] = "blocked_network",
    [ALERT_FAILED_LOGINS] = "failed_logins",
    [ALERT_UNUSUAL_READS] = "unusual_reads",
    [ALERT_UNUSUAL_CALLS] = "unusual_calls",
    [ALERT_REJECTED_REWRITES] = "rejected_rewrites",
};
