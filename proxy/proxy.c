#include "proxy/proxy.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/handoff.h"
#include "proxy/base/note.h"
#include "proxy/io/tls.h"
#include "proxy/worker/cancel.h"
#include "proxy/worker/orders.h"

enum {
    /* Each worker's own: its loop, audit files, rewriter pools and tasks. */
    WORKER_DESCRIPTORS = 400,
    QUIET_PATIENCE_US = 3000000
};

struct proxy {
    struct fleet fleet;
    struct listeners listeners;
    int handoffs;
    char *handoff_path;
    bool is_private;

    SSL_CTX *tls;
    struct issuers *issuers;
    struct proxy_config config; /* in force; zero at first */
    struct upstreams upstreams;
};

/* All that can fail. Clients see nothing of it. */
static bool prepare(struct proxy *proxy, const struct proxy_config *config, struct error *error)
{
    struct upstreams *upstreams = &proxy->upstreams;
    bool ok = upstreams_try(upstreams, config->options, config->policy, error);
    for (size_t i = 0; ok && i < proxy->fleet.worker_count; i++)
        ok = worker_prepare(proxy->fleet.workers[i], config->audit, upstreams->items,
                            upstreams->count, error);
    return ok;
}

static bool configure(struct proxy *proxy, const struct proxy_config *config, struct error *error)
{
    const struct proxy_options *options = config->options;
    struct setup setup = {.options = options, .audit = config->audit};
    if (options->tls_cert_file && !proxy->is_private &&
        !(setup.tls = tls_context_new(options->tls_cert_file, options->tls_key_file, error)))
        return false;
    setup.issuers = issuers_open(
        options->issuers, config->skips_issuers ? 0 : options->issuer_count, proxy->issuers, error);
    if (!setup.issuers || !prepare(proxy, config, error)) {
        if (setup.issuers && proxy->config.options)
            upstreams_use(&proxy->upstreams, proxy->config.options, proxy->config.policy);
        issuers_close(setup.issuers);
        SSL_CTX_free(setup.tls);
        return false;
    }
    upstreams_use(&proxy->upstreams, options, config->policy);
    for (size_t i = 0; i < proxy->fleet.worker_count; i++)
        worker_apply(proxy->fleet.workers[i], setup);
    SSL_CTX_free(proxy->tls);
    proxy->tls = setup.tls;
    issuers_close(proxy->issuers);
    proxy->issuers = setup.issuers;
    proxy->config = *config;
    return true;
}

bool proxy_reload(struct proxy *proxy, const struct proxy_config *config, struct error *error)
{
    return listeners_check_tls(&proxy->listeners, config->options, error) &&
           configure(proxy, config, error);
}

/* Raises the limit on open files as far as it goes, and returns what that leaves for clients. */
static int64_t spare_descriptors(const struct proxy_options *options, size_t workers)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    int64_t all = limit.rlim_cur < INT32_MAX ? (int64_t)limit.rlim_cur : INT32_MAX;
    int64_t reserved = options->pool.size * (int64_t)(options->shard_count + 1) +
                       WORKER_DESCRIPTORS * (int64_t)workers;
    return all - reserved > all / 2 ? all - reserved : all / 2;
}

/* Its address need not be its path (handoff.c), but no other listener is of its type. */
static int take_handoffs(struct descriptors *inherited)
{
    for (size_t i = 0; inherited && i < inherited->count; i++) {
        int type = 0;
        getsockopt(inherited->items[i], SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
        if (type == SOCK_SEQPACKET)
            return descriptors_take(inherited, i);
    }
    return -1;
}

static bool listen_for_sandboxes(struct proxy *proxy, const char *name, struct error *error)
{
    const char *state_dir = proxy->fleet.state_dir;
    proxy->handoffs = take_handoffs(proxy->listeners.inherited);
    if (proxy->handoffs < 0)
        proxy->handoffs = handoff_listen(state_dir, name, error);
    if (proxy->handoffs >= 0)
        proxy->handoff_path = xasprintf("%s/%s", state_dir, name);
    else if (errno == EADDRINUSE && !proxy->is_private)
        note("another rowfence serves the sandboxes of %s", state_dir);
    else
        return false;
    return true;
}

static bool start(struct proxy *proxy, const struct proxy_config *config,
                  const char *private_socket, struct error *error)
{
    struct fleet *fleet = &proxy->fleet;
    size_t workers = private_socket ? 1 : (size_t)config->options->workers;
    fleet->spare_descriptors = spare_descriptors(config->options, workers);
    fleet->workers = xcalloc(workers, sizeof *fleet->workers);
    for (; fleet->worker_count < workers; fleet->worker_count++) {
        fleet->workers[fleet->worker_count] = worker_launch(fleet, fleet->worker_count, error);
        if (!fleet->workers[fleet->worker_count])
            return false;
    }
    /* The port opens last, so whoever finds it open finds the rest ready. */
    if (!configure(proxy, config, error) ||
        !listen_for_sandboxes(proxy, private_socket ? private_socket : HANDOFF_PROXY_SOCKET,
                              error) ||
        (!private_socket && !listeners_bind(&proxy->listeners, config->options, error)))
        return false;
    worker_listen(fleet->workers[0], &proxy->listeners, proxy->handoffs);
    return true;
}

struct proxy *proxy_start(const struct proxy_config *config, const char *private_socket,
                          struct proxy_inheritance *inheritance, struct error *error)
{
    struct proxy *proxy = xmalloc(sizeof *proxy);
    *proxy = (struct proxy){.fleet = {.state_dir = xstrdup(config->state_dir),
                                      .tenants.lock = PTHREAD_MUTEX_INITIALIZER},
                            .handoffs = -1,
                            .is_private = private_socket};
    if (inheritance) {
        proxy->listeners.inherited = &inheritance->listeners;
        proxy->fleet.pass_on_cancel = inheritance->pass_on_cancel;
        proxy->fleet.cancel_context = inheritance->context;
    }
    if (start(proxy, config, private_socket, error))
        return proxy;
    if (inheritance)
        proxy_retire(proxy);
    if (!proxy_free(proxy))
        note("some connections to the upstream server are stuck");
    return NULL;
}

bool proxy_serves_sandboxes(const struct proxy *proxy)
{
    return proxy->handoffs >= 0;
}

void proxy_read_gauges(struct monitor_gauges *gauges, void *proxy)
{
    const struct fleet *fleet = &((const struct proxy *)proxy)->fleet;
    *gauges = (struct monitor_gauges){.healthy = true};
    for (size_t i = 0; i < fleet->worker_count; i++)
        worker_add_gauges(fleet->workers[i], gauges);
}

void proxy_list_listeners(const struct proxy *proxy, struct descriptors *listeners)
{
    for (size_t i = 0; i < proxy->listeners.count; i++)
        listeners->items[listeners->count++] = proxy->listeners.sockets[i];
    if (proxy->handoffs >= 0)
        listeners->items[listeners->count++] = proxy->handoffs;
}

static void close_listeners(struct proxy *proxy)
{
    listeners_close(&proxy->listeners);
    if (proxy->handoff_path)
        unlink(proxy->handoff_path);
    free(proxy->handoff_path);
    proxy->handoff_path = NULL;
    close_at(&proxy->handoffs);
    proxy->handoffs = -1;
}

void proxy_retire(struct proxy *proxy)
{
    for (size_t i = 0; i < proxy->fleet.worker_count; i++)
        worker_retire(proxy->fleet.workers[i]);
    free(proxy->listeners.unix_path);
    free(proxy->handoff_path);
    proxy->listeners.unix_path = proxy->handoff_path = NULL;
    close_listeners(proxy);
}

void proxy_cancel(struct proxy *proxy, uint64_t key, int sender)
{
    cancel_post(&proxy->fleet, key, sender, true);
}

void proxy_drain(struct proxy *proxy, int64_t patience_ms)
{
    int64_t deadline_us = clock_steady_us() + patience_ms * 1000;
    for (size_t i = 0; i < proxy->fleet.worker_count; i++)
        worker_drain(proxy->fleet.workers[i], deadline_us);
    close_listeners(proxy);
}

static bool all_have_reached(const struct proxy *proxy, enum worker_stage stage)
{
    for (size_t i = 0; i < proxy->fleet.worker_count; i++) {
        if (worker_stage(proxy->fleet.workers[i]) < stage)
            return false;
    }
    return true;
}

bool proxy_is_vacant(const struct proxy *proxy)
{
    return all_have_reached(proxy, WORKER_VACANT);
}

bool proxy_is_drained(const struct proxy *proxy)
{
    return all_have_reached(proxy, WORKER_DRAINED);
}

bool proxy_free(struct proxy *proxy)
{
    struct fleet *fleet = &proxy->fleet;
    proxy_drain(proxy, 0);
    for (int64_t deadline_us = clock_steady_us() + QUIET_PATIENCE_US;
         !all_have_reached(proxy, WORKER_QUIET); usleep(1000)) {
        if (clock_steady_us() > deadline_us)
            return false;
    }
    for (size_t i = 0; i < fleet->worker_count; i++)
        worker_join(fleet->workers[i]);
    upstreams_free(&proxy->upstreams);
    SSL_CTX_free(proxy->tls);
    issuers_close(proxy->issuers);
    map_free(&fleet->tenants.by_name, free);
    free((void *)fleet->workers);
    free(fleet->state_dir);
    free(proxy);
    return true;
}
