/* The whole proxy, as `serve` runs it. All but proxy_read_gauges() are for one thread. */
#pragma once

#include "audit/monitor.h"
#include "policy/policy.h"
#include "proxy/base/options.h"

/* What it points to must last until the next reload succeeds, or the proxy is freed. */
struct proxy_config {
    const char *state_dir;
    const struct proxy_options *options;
    const struct policy *policy;
    const struct audit_options *audit;
};

struct proxy;

/* With a `private_socket`, it serves only the sandboxes handed over on that socket in state_dir. */
MUST_CHECK struct proxy *proxy_start(const struct proxy_config *config, const char *private_socket,
                                     struct error *error);
/* False when another replica that shares state_dir does. */
bool proxy_serves_sandboxes(const struct proxy *proxy);
/* On failure nothing has changed. Where it listens, `workers` and state_dir stay as they were. */
MUST_CHECK bool proxy_reload(struct proxy *proxy, const struct proxy_config *config,
                             struct error *error);
void proxy_read_gauges(struct monitor_gauges *gauges, void *proxy);

/* Stops accepting, and gives open transactions this long. A later call may shorten that. */
void proxy_drain(struct proxy *proxy, int64_t patience_ms);
bool proxy_is_drained(const struct proxy *proxy);
/* Returns false, having freed nothing, when threads are stuck waiting for an upstream server. */
MUST_CHECK bool proxy_free(struct proxy *proxy);
