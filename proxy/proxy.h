/* The whole proxy, as `serve` runs it. All but proxy_read_gauges() are for one thread. */
#pragma once

#include "audit/monitor.h"
#include "common/descriptors.h"
#include "policy/policy.h"
#include "proxy/base/options.h"

/* What it points to must last until the next reload succeeds, or the proxy is freed. */
struct proxy_config {
    const char *state_dir;
    const struct proxy_options *options;
    const struct policy *policy;
    const struct audit_options *audit;
    bool skips_issuers; /* no client will bring a JWT, so no key is read or fetched */
};

/* What is left by the `serve` that this one takes over from. */
struct proxy_inheritance {
    struct descriptors listeners; /* the proxy takes those that it needs */
    /* Called on any thread, for a key that no session here has. `sender` is only lent. */
    void (*pass_on_cancel)(void *context, uint64_t key, int sender);
    void *context;
};

struct proxy;

/*
 * With a `private_socket`, it serves only the sandboxes handed over on that socket in state_dir.
 * `inheritance` may be NULL.
 */
MUST_CHECK struct proxy *proxy_start(const struct proxy_config *config, const char *private_socket,
                                     struct proxy_inheritance *inheritance, struct error *error);
/* False when another replica that shares state_dir does. */
bool proxy_serves_sandboxes(const struct proxy *proxy);
/* On failure nothing has changed. Where it listens, `workers` and state_dir stay as they were. */
MUST_CHECK bool proxy_reload(struct proxy *proxy, const struct proxy_config *config,
                             struct error *error);
void proxy_read_gauges(struct monitor_gauges *gauges, void *proxy);

/* Adds the sockets that it listens on, which stay its own. */
void proxy_list_listeners(const struct proxy *proxy, struct descriptors *listeners);
/* Stops accepting, leaves the sockets' names to another `serve`, and serves those who are there. */
void proxy_retire(struct proxy *proxy);
/* Whether the last of them has left. */
bool proxy_is_vacant(const struct proxy *proxy);
/* Takes a cancel request that another `serve` has accepted, and closes `sender` when it is done. */
void proxy_cancel(struct proxy *proxy, uint64_t key, int sender);

/* Stops accepting, and gives open transactions this long. A later call may shorten that. */
void proxy_drain(struct proxy *proxy, int64_t patience_ms);
bool proxy_is_drained(const struct proxy *proxy);
/* Returns false, having freed nothing, when threads are stuck waiting for an upstream server. */
MUST_CHECK bool proxy_free(struct proxy *proxy);
