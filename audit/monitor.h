/* Metrics, the health check, alerts and retention, on a thread of their own inside `serve`. */
#pragma once

#include "audit/options.h"
#include "common/descriptors.h"
#include "common/error.h"

struct monitor_gauges {
    bool healthy;         /* accepting clients, and the upstream server answered when last tried */
    bool schema_is_stale; /* so statements wait, and then fail */
    int64_t clients;
    int64_t clients_waiting;
    int64_t servers_busy;
    int64_t servers_idle;
};

/* Called on the monitor's thread. */
typedef void monitor_read_gauges(struct monitor_gauges *gauges, void *context);

struct monitor;
/*
 * Copies its arguments. Only `serve` starts one: it hears the writers of other processes too. It
 * takes its listener out of `inherited` if that has it. `inherited` may be NULL.
 */
MUST_CHECK struct monitor *monitor_start(const char *state_dir, const struct audit_options *options,
                                         monitor_read_gauges *read_gauges, void *context,
                                         struct descriptors *inherited, struct error *error);
/* The socket that it serves metrics on, which stays its own; or -1. */
int monitor_listener(const struct monitor *monitor);
/* Applies new options, except the address of the metrics. Counts and norms carry on. */
void monitor_configure(struct monitor *monitor, const struct audit_options *options);
/* Takes NULL. */
void monitor_stop(struct monitor *monitor);
