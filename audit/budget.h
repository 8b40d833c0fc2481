/*
 * A tenant's budget of log bytes: a leaky bucket that holds one day's worth. No record is ever
 * dropped for it. Instead, the tenant's next piece of work waits until the bucket has room.
 *
 * The writers of all processes share one small file for each tenant. A writer counts by itself, and
 * adds its count to the file now and then, so most records cost no system call.
 */
#pragma once

#include "audit/store/root.h"

/* What every tenant of one writer may have. */
struct allowance {
    int64_t configured; /* as `budget_bytes` in audit_options */
    int64_t bytes;
    int64_t bytes_per_second;
    int64_t measured_us;
};

/* A zeroed struct has spent nothing. */
struct budget {
    int64_t level; /* in bytes */
    int64_t drained_us;
    int64_t unshared; /* bytes that are not in the file yet */
};

/* Returns whether enough has been spent that it is time for budget_share(). */
bool budget_spend(struct budget *budget, struct allowance *allowance, const struct log_root *root,
                  size_t bytes);
/* Adds this writer's count to the others'. If it cannot, the writer goes by its own. */
void budget_share(struct budget *budget, struct allowance *allowance, const struct log_root *root,
                  const char *tenant);
/* How long until it is no longer overdrawn; 0 if it is not. */
int64_t budget_wait_us(struct budget *budget, struct allowance *allowance,
                       const struct log_root *root);
