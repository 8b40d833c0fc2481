/* Deletes the files whose records are all older than `audit.keep`. */
#pragma once

#include "audit/store/root.h"

/* Sweeps at once and then hourly, on its own thread. A `keep_ms` of 0 keeps everything. */
struct retention;
MUST_CHECK struct retention *retention_start(const struct log_root *root, int64_t keep_ms,
                                             struct error *error);
void retention_configure(struct retention *retention, int64_t keep_ms);
/* Takes NULL. */
void retention_stop(struct retention *retention);

/* Deletes the chain's oldest file if it is due, and then sets `expired`. */
MUST_CHECK bool retention_expire_oldest(const struct log_root *root, const char *chain,
                                        int64_t before_us, bool *expired, struct error *error);
