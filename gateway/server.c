#include "gateway/server.h"

#include <curl/curl.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/handoff.h"
#include "common/thread.h"
#include "gateway/sandboxes.h"
#include "state/revocations.h"

enum {
    STOP_PATIENCE_US = 3 * 1000 * 1000,
    THREAD_STACK_BYTES = 1024 * 1024, /* each connection has a thread */
};

enum watch {
    WATCH_RUNNERS,
    WATCH_CLOCK,
    WATCH_SIGHUP,
    WATCH_SIGUSR1,
    WATCH_SIGTERM,
    WATCH_SIGINT,
    WATCH_COUNT
};

struct gateway {
    gateway_load *load;
    const char *config_path;
    const char *socket_name;
    int listener;
    struct service *service;
    struct sandboxes *sandboxes;
    struct event_base *base;
    struct event *watches[WATCH_COUNT];
};

static void on_runner(evutil_socket_t listener, short events, void *context)
{
    (void)events;
    struct gateway *gateway = context;
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (connection >= 0)
        sandboxes_add(gateway->sandboxes, connection);
    else if (errno != EAGAIN)
        event_del(gateway->watches[WATCH_RUNNERS]); /* out of descriptors: wait for the clock */
}

static void on_clock(evutil_socket_t none, short events, void *context)
{
    (void)none, (void)events;
    struct gateway *gateway = context;
    sandboxes_review(gateway->sandboxes);
    if (gateway->listener >= 0)
        event_add(gateway->watches[WATCH_RUNNERS], NULL);
    else if (sandboxes_are_settled(gateway->sandboxes))
        event_base_loopbreak(gateway->base);
}

static void stop_listening(struct gateway *gateway)
{
    if (gateway->listener < 0)
        return;
    if (gateway->watches[WATCH_RUNNERS])
        event_del(gateway->watches[WATCH_RUNNERS]);
    AUTO_FREE char *path = xasprintf("%s/%s", gateway->service->state_dir, gateway->socket_name);
    unlink(path);
    close(gateway->listener);
    gateway->listener = -1;
}

static void on_signal(evutil_socket_t number, short events, void *context)
{
    (void)events;
    struct gateway *gateway = context;
    struct gateway_settings settings;
    struct error error;
    if (number == SIGUSR1)
        stop_listening(gateway);
    else if (number != SIGHUP)
        event_base_loopbreak(gateway->base);
    else if (gateway->load(gateway->config_path, &settings, &error))
        service_reload(gateway->service, &settings);
    else
        fprintf(stderr, "rowfence: the API gateway keeps its old settings: %s\n", error.message);
}

static bool start_watching(struct gateway *gateway, struct error *error)
{
    struct event_base *base = gateway->base;
    struct event **watches = gateway->watches;
    watches[WATCH_RUNNERS] =
        event_new(base, gateway->listener, EV_READ | EV_PERSIST, on_runner, gateway);
    watches[WATCH_CLOCK] = event_new(base, -1, EV_PERSIST, on_clock, gateway);
    watches[WATCH_SIGHUP] = evsignal_new(base, SIGHUP, on_signal, gateway);
    watches[WATCH_SIGUSR1] = evsignal_new(base, SIGUSR1, on_signal, gateway);
    watches[WATCH_SIGTERM] = evsignal_new(base, SIGTERM, on_signal, gateway);
    watches[WATCH_SIGINT] = evsignal_new(base, SIGINT, on_signal, gateway);
    const struct timeval period = {.tv_usec = REVOCATIONS_POLL_MS * 1000};
    for (size_t i = 0; i < WATCH_COUNT; i++) {
        if (!watches[i] || event_add(watches[i], i == WATCH_CLOCK ? &period : NULL) != 0)
            return error_errno(error, "cannot set up the event loop");
    }
    return true;
}

static void gateway_free(struct gateway *gateway)
{
    stop_listening(gateway);
    for (size_t i = 0; i < WATCH_COUNT; i++) {
        if (gateway->watches[i])
            event_free(gateway->watches[i]);
    }
    sandboxes_close(gateway->sandboxes);
    service_close(gateway->service);
    if (gateway->base)
        event_base_free(gateway->base);
    curl_global_cleanup();
    free(gateway);
}

static bool start(struct gateway *gateway, struct error *error)
{
    thread_set_stack_size(THREAD_STACK_BYTES);
    gateway->base = event_base_new();
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !gateway->base)
        return error_set(error, "cannot set up libcurl and libevent");
    struct gateway_settings settings;
    if (!gateway->load(gateway->config_path, &settings, error))
        return false;
    gateway->service = service_open(&settings, error);
    if (!gateway->service)
        return false;
    gateway->sandboxes = sandboxes_open(gateway->base, gateway->service, error);
    if (!gateway->sandboxes)
        return false;
    gateway->listener = handoff_listen(gateway->service->state_dir, gateway->socket_name, error);
    return gateway->listener >= 0 && start_watching(gateway, error);
}

struct gateway *gateway_open(gateway_load *load, const char *config_path, const char *socket_name,
                             struct error *error)
{
    struct gateway *gateway = xmalloc(sizeof *gateway);
    *gateway = (struct gateway){
        .load = load, .config_path = config_path, .socket_name = socket_name, .listener = -1};
    if (start(gateway, error))
        return gateway;
    gateway_free(gateway);
    return NULL;
}

void gateway_serve(struct gateway *gateway)
{
    event_base_dispatch(gateway->base);
    stop_listening(gateway);
    sandboxes_end_all(gateway->sandboxes, "the API gateway is stopping");

    /* Calls in progress end at once, and record that. Only a name lookup cannot be cut short. */
    int64_t give_up_us = clock_steady_us() + STOP_PATIENCE_US;
    while (!sandboxes_are_settled(gateway->sandboxes)) {
        if (clock_steady_us() > give_up_us)
            _exit(EXIT_SUCCESS);
        event_base_loop(gateway->base, EVLOOP_ONCE);
    }
    gateway_free(gateway);
}
