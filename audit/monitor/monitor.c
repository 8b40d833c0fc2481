#include "audit/monitor.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/classify.h"
#include "audit/monitor/address.h"
#include "audit/monitor/metrics.h"
#include "audit/monitor/response.h"
#include "audit/monitor/retention.h"
#include "audit/monitor/worker.h"
#include "common/clock.h"

enum {
    TICK_MS = 100,
    TICKS_A_SECOND = 1000 / TICK_MS,
    TICKS_AN_HOUR = 3600 * TICKS_A_SECOND,
    MOST_DATAGRAMS_A_TURN = 1024,
    HTTP_TIMEOUT_S = 10,
    HTTP_MAX_HEADERS = 8192,
};

struct monitor {
    struct log_root root;
    monitor_read_gauges *read_gauges;
    void *context;
    struct worker worker;
    struct retention *retention;
    int listener;
    _Atomic(struct audit_options *) next_options;

    /* Once the thread has started, the rest is its own. */
    struct audit_options options;
    struct event_base *base;
    struct evhttp *http;
    int socket; /* for other processes' signals; -1 while another monitor has the name */
    struct event *socket_event;
    uint64_t ticks;
    struct buf signals;
    struct metrics metrics;
    struct alerts alerts;
    struct responder responder;
};

static struct audit_options copy_options(const struct audit_options *options)
{
    struct audit_options copy = *options;
    copy.metrics_listen = NULL;
    copy.alerts.webhook = options->alerts.webhook ? xstrdup(options->alerts.webhook) : NULL;
    return copy;
}

static void free_options(struct audit_options *options)
{
    if (options)
        free((char *)options->alerts.webhook);
    free(options);
}

static void adopt_next_options(struct monitor *monitor)
{
    struct audit_options *next = atomic_exchange(&monitor->next_options, NULL);
    if (!next)
        return;
    if (next->alerts.window_ms != monitor->options.alerts.window_ms)
        alerts_free(&monitor->alerts); /* its counts are in the old unit */
    struct audit_options previous = monitor->options;
    monitor->options = *next;
    *next = previous;
    free_options(next);
    audit_configure(monitor->responder.audit, &monitor->options);
}

static void on_alert(const struct alert *alert, void *context)
{
    struct monitor *monitor = context;
    monitor->metrics.alerts[alert->kind] += responder_handle(&monitor->responder, alert);
}

static void observe(struct monitor *monitor, const char *bytes, size_t length, bool from_here)
{
    int64_t now_ms = clock_steady_us() / 1000;
    struct cursor cursor = cursor_over(bytes, length);
    for (struct signal signal; cursor.left && signal_decode(&cursor, &signal);) {
        /* Another process may die before it can say that it has recovered. */
        if (from_here)
            monitor->metrics.failing_writers +=
                (signal.kind == SIGNAL_LOG_FAILING) - (signal.kind == SIGNAL_LOG_RECOVERED);
        metrics_count(&monitor->metrics, &signal);
        /* Guessing at other tenants' keys takes many tries, so they count as refusals do. */
        if (signal.kind == SIGNAL_STATEMENT && strcmp(signal.detail, CLASSIFY_KEY_TAKEN_RULE) == 0)
            signal.verdict = AUDIT_REFUSED;
        alerts_observe(&monitor->alerts, &signal, now_ms);
    }
}

static void take_signals(struct monitor *monitor)
{
    signal_inbox_take(&monitor->signals);
    observe(monitor, monitor->signals.data, monitor->signals.length, true);

    char datagram[SIGNAL_MAX_DATAGRAM];
    for (int i = 0; monitor->socket >= 0 && i < MOST_DATAGRAMS_A_TURN; i++) {
        ssize_t length = recv(monitor->socket, datagram, sizeof datagram, 0);
        if (length < 0)
            return;
        observe(monitor, datagram, (size_t)length, false);
    }
}

static void on_datagram(evutil_socket_t socket, short what, void *monitor)
{
    (void)socket, (void)what;
    take_signals(monitor);
}

/* A `serve` that is being replaced keeps the name until it exits, so this is tried again. */
static void claim_socket(struct monitor *monitor)
{
    int state = monitor->root.state;
    struct sockaddr_un address = signal_address(state);
    int claimed = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_free =
        connect(claimed, (struct sockaddr *)&address, sizeof address) != 0 &&
        (errno == ENOENT || (errno == ECONNREFUSED && unlinkat(state, SIGNAL_SOCKET, 0) == 0));
    if (!is_free || fchmod(claimed, 0600) != 0 ||
        bind(claimed, (struct sockaddr *)&address, sizeof address) != 0) {
        close_at(&claimed);
        return;
    }
    monitor->socket = claimed;
    monitor->socket_event =
        event_new(monitor->base, claimed, EV_READ | EV_PERSIST, on_datagram, monitor);
    event_add(monitor->socket_event, NULL);
}

static void on_tick(evutil_socket_t wakeup, short what, void *context)
{
    (void)wakeup, (void)what;
    struct monitor *monitor = context;
    if (monitor->worker.stopping)
        event_base_loopbreak(monitor->base);
    adopt_next_options(monitor);
    take_signals(monitor);

    if (++monitor->ticks % TICKS_A_SECOND == 0) {
        struct error ignored; /* reported when the alert was raised */
        (void)!audit_flush(monitor->responder.audit, &ignored);
        audit_keep_reserve(monitor->responder.audit);
        if (monitor->socket < 0)
            claim_socket(monitor);
    }
    if (monitor->ticks % TICKS_AN_HOUR == 0)
        alerts_forget_idle(&monitor->alerts, clock_steady_us() / 1000);
}

static void reply(struct evhttp_request *request, int status, const char *type, const char *body)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_send_reply(request, status, NULL, NULL);
}

static struct monitor_gauges catch_up(struct monitor *monitor)
{
    struct monitor_gauges gauges = {0};
    take_signals(monitor);
    monitor->read_gauges(&gauges, monitor->context);
    if (monitor->responder.webhook)
        monitor->metrics.webhook_failures = webhook_failures(monitor->responder.webhook);
    return gauges;
}

static void on_metrics(struct evhttp_request *request, void *context)
{
    struct monitor *monitor = context;
    struct monitor_gauges gauges = catch_up(monitor);
    AUTO_BUF struct buf text = {0};
    metrics_print(&monitor->metrics, &gauges, &text);
    reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", buf_text(&text));
}

static void on_health(struct evhttp_request *request, void *context)
{
    struct monitor *monitor = context;
    struct monitor_gauges gauges = catch_up(monitor);
    if (monitor->metrics.failing_writers > 0)
        reply(request, HTTP_SERVUNAVAIL, "text/plain", "the audit log cannot be written\n");
    else if (!gauges.healthy)
        reply(request, HTTP_SERVUNAVAIL, "text/plain",
              "the database does not answer, or rowfence is stopping\n");
    else if (gauges.schema_is_stale)
        reply(request, HTTP_SERVUNAVAIL, "text/plain",
              "the current schema cannot be read, perhaps because of a lock\n");
    else
        reply(request, HTTP_OK, "text/plain", "ok\n");
}

static void on_unknown_path(struct evhttp_request *request, void *context)
{
    (void)context;
    reply(request, HTTP_NOTFOUND, "text/plain", "try /metrics or /healthz\n");
}

/* Out of descriptors, accept() fails at once and for ever; do not spin on it. */
static void on_accept_error(struct evconnlistener *listener, void *context)
{
    (void)listener, (void)context;
    usleep(TICK_MS * 1000);
}

static bool listen_for_http(struct monitor *monitor, const char *text,
                            struct descriptors *inherited, struct error *error)
{
    struct loopback_address address;
    if (!loopback_address_parse(text, &address))
        return error_set(error, "metrics.listen: %s is not a loopback address", text);
    const unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    int bound = descriptors_take_bound(inherited, &address.any, address.length);
    struct evconnlistener *listener =
        bound >= 0 ? evconnlistener_new(monitor->base, NULL, NULL, flags, 0, bound)
                   : evconnlistener_new_bind(monitor->base, NULL, NULL, flags, -1, &address.any,
                                             (int)address.length);
    if (!listener)
        return error_errno(error, "metrics.listen: cannot listen on %s", text);
    monitor->listener = evconnlistener_get_fd(listener);
    evconnlistener_set_error_cb(listener, on_accept_error);

    monitor->http = evhttp_new(monitor->base);
    evhttp_bind_listener(monitor->http, listener);
    evhttp_set_allowed_methods(monitor->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_timeout(monitor->http, HTTP_TIMEOUT_S);
    evhttp_set_max_headers_size(monitor->http, HTTP_MAX_HEADERS);
    evhttp_set_max_body_size(monitor->http, 0);
    evhttp_set_cb(monitor->http, "/metrics", on_metrics, monitor);
    evhttp_set_cb(monitor->http, "/healthz", on_health, monitor);
    evhttp_set_gencb(monitor->http, on_unknown_path, NULL);
    return true;
}

static void *run(void *context)
{
    struct monitor *monitor = context;
    struct event *tick =
        event_new(monitor->base, monitor->worker.wakeup, EV_READ | EV_PERSIST, on_tick, monitor);
    event_add(tick, &(struct timeval){.tv_usec = TICK_MS * 1000});
    event_base_dispatch(monitor->base);
    event_free(tick);
    return NULL;
}

static bool start(struct monitor *monitor, const char *state_dir,
                  const struct audit_options *options, struct descriptors *inherited,
                  struct error *error)
{
    if (!log_root_open(&monitor->root, state_dir, error) ||
        !responder_open(&monitor->responder, monitor->root.path, &monitor->options, error))
        return false;
    monitor->base = event_base_new();
    if (!monitor->base)
        return error_errno(error, "cannot make the monitor's event loop");
    if (options->metrics_listen &&
        !listen_for_http(monitor, options->metrics_listen, inherited, error))
        return false;
    claim_socket(monitor);
    monitor->retention = retention_start(&monitor->root, options->keep_ms, error);
    return monitor->retention && worker_start(&monitor->worker, "monitor", run, monitor, error);
}

struct monitor *monitor_start(const char *state_dir, const struct audit_options *options,
                              monitor_read_gauges *read_gauges, void *context,
                              struct descriptors *inherited, struct error *error)
{
    struct monitor *monitor = xcalloc(1, sizeof *monitor);
    monitor->read_gauges = read_gauges;
    monitor->context = context;
    monitor->options = copy_options(options);
    monitor->socket = monitor->listener = -1;
    monitor->alerts =
        (struct alerts){.options = &monitor->options.alerts, .raise = on_alert, .context = monitor};
    signal_inbox_open();
    if (start(monitor, state_dir, options, inherited, error))
        return monitor;
    monitor_stop(monitor);
    return NULL;
}

int monitor_listener(const struct monitor *monitor)
{
    return monitor->listener;
}

void monitor_configure(struct monitor *monitor, const struct audit_options *options)
{
    struct audit_options *next = xmalloc(sizeof *next);
    *next = copy_options(options);
    free_options(atomic_exchange(&monitor->next_options, next));
    retention_configure(monitor->retention, options->keep_ms);
}

void monitor_stop(struct monitor *monitor)
{
    if (!monitor)
        return;
    worker_stop(&monitor->worker);
    retention_stop(monitor->retention);
    if (monitor->socket >= 0) {
        unlinkat(monitor->root.state, SIGNAL_SOCKET, 0);
        event_free(monitor->socket_event);
        close(monitor->socket);
    }
    if (monitor->http)
        evhttp_free(monitor->http);
    if (monitor->base)
        event_base_free(monitor->base);
    responder_close(&monitor->responder);
    signal_inbox_close();
    alerts_free(&monitor->alerts);
    metrics_free(&monitor->metrics);
    buf_free(&monitor->signals);
    log_root_close(&monitor->root);
    free_options(monitor->next_options);
    free((char *)monitor->options.alerts.webhook);
    free(monitor);
}
