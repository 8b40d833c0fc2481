/* rowfence serve: runs the proxy, the monitor and the gateway, and answers signals. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/audit.h"
#include "cli/arguments.h"
#include "cli/serve_takeover.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/handoff.h"
#include "gateway/gateway.h"
#include "proxy/base/note.h"
#include "proxy/proxy.h"

enum {
    WATCH_MS = 200,
    DRAIN_WATCH_MS = 2,
    GATEWAY_RETRY_US = 2000000,
    GATEWAY_RELEASE_US = 1000000
};

struct service {
    const char *private_socket;
    bool takes_jwts;
    const struct config *first; /* for what a reload cannot change */
    struct config *reloaded;
    const struct config *config;
    struct proxy *proxy;
    struct audit *audit;
    struct monitor *monitor;
    pid_t gateway; /* 0 when none runs */
    int64_t gateway_retry_us;
    char *program; /* found at the start, since an upgrade replaces it */
    struct takeover takeover;
    struct proxy_inheritance inheritance;
    bool has_predecessor; /* that still serves its sessions */
    bool is_retired;      /* a successor accepts the new ones */
    bool draining;
};

static struct proxy_config proxy_config_of(const struct service *service,
                                           const struct config *config)
{
    return (struct proxy_config){config->state_dir, &config->proxy, &config->policy, &config->audit,
                                 .skips_issuers = service->private_socket && !service->takes_jwts};
}

static bool start_gateway(struct service *service, struct error *error)
{
    if (service->gateway || service->private_socket || !service->config->gateway.api_count ||
        !proxy_serves_sandboxes(service->proxy))
        return true;
    service->gateway_retry_us = clock_steady_us() + GATEWAY_RETRY_US;
    pid_t gateway = gateway_spawn(service->config->path, HANDOFF_GATEWAY_SOCKET, error);
    service->gateway = gateway > 0 ? gateway : 0;
    return gateway > 0;
}

static void watch_gateway(struct service *service)
{
    if (service->gateway && waitpid(service->gateway, NULL, WNOHANG) != 0) {
        if (!service->is_retired)
            note("the API gateway has died; starting it again");
        service->gateway = 0;
    }
    struct error error;
    if (clock_steady_us() >= service->gateway_retry_us && !start_gateway(service, &error))
        note("%s", error.message);
}

static bool differ(const char *one, const char *other)
{
    return one && other ? strcmp(one, other) != 0 : one != other;
}

static void note_what_needs_restart(const struct config *running, const struct config *asked)
{
    const struct {
        const char *key;
        bool changed;
    } settings[] = {
        {"listen", differ(running->proxy.listen, asked->proxy.listen)},
        {"socket_dir", differ(running->proxy.socket_dir, asked->proxy.socket_dir)},
        {"state_dir", differ(running->state_dir, asked->state_dir)},
        {"workers", running->proxy.workers != asked->proxy.workers},
        {"metrics.listen", differ(running->audit.metrics_listen, asked->audit.metrics_listen)},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (settings[i].changed)
            note("the new `%s` takes effect at the next start", settings[i].key);
    }
}

static bool try_reload(struct service *service, const char *path, struct error *error)
{
    struct config *config = config_load(path, error);
    if (!config)
        return false;
    struct proxy_config proxy_config = proxy_config_of(service, config);
    if (!proxy_reload(service->proxy, &proxy_config, error)) {
        config_free(config);
        return false;
    }
    config_free(service->reloaded);
    service->config = service->reloaded = config;
    audit_configure(service->audit, &config->audit);
    if (service->monitor)
        monitor_configure(service->monitor, &config->audit);
    if (service->gateway)
        kill(service->gateway, SIGHUP);
    service->gateway_retry_us = 0;
    watch_gateway(service);
    takeover_tell(&service->takeover, TAKEOVER_RELOAD, path);
    return true;
}

static void reload(struct service *service)
{
    struct error error;
    struct error log_error;
    bool reloaded = try_reload(service, service->first->path, &error);
    if (reloaded)
        note_what_needs_restart(service->first, service->config);
    const struct audit_field fields[] = {
        AUDIT_TEXT("verdict", reloaded ? "ok" : "failed"),
        AUDIT_TEXT("file", service->first->path),
        AUDIT_TEXT("reason", reloaded ? NULL : error.message),
    };
    audit_event(service->audit, NULL, "reload", fields, COUNT_OF(fields));
    if (!audit_flush(service->audit, &log_error))
        note("%s", log_error.message);
    if (reloaded)
        note("reloaded %s", service->first->path);
    else
        note("reload failed, so the old configuration stays in force: %s", error.message);
}

/* Asked twice, it waits for no one. */
static void drain(struct service *service)
{
    bool patient = !service->draining && !service->private_socket;
    takeover_stop_listening(&service->takeover);
    takeover_tell(&service->takeover, patient ? TAKEOVER_DRAIN : TAKEOVER_STOP, NULL);
    /* A successor that is still starting has the sockets too, so their names must stay. */
    if (service->takeover.successor >= 0)
        proxy_retire(service->proxy);
    proxy_drain(service->proxy, patient ? service->config->proxy.drain_timeout_ms : 0);
    service->has_predecessor = service->has_predecessor && patient;
    service->draining = true;
}

/* No session may stay behind under a policy that the service has given up. */
static void follow_configuration(struct service *service, const char *path)
{
    struct error error;
    if (service->draining || try_reload(service, path, &error))
        return;
    note("the old process cannot follow the configuration, so it ends its sessions: %s",
         error.message);
    drain(service);
}

/* The gateway goes on serving its sandboxes, but the successor's needs the socket. */
static void release_gateway_socket(const struct service *service)
{
    if (!service->gateway)
        return;
    AUTO_FREE char *path = xasprintf("%s/" HANDOFF_GATEWAY_SOCKET, service->first->state_dir);
    kill(service->gateway, SIGUSR1);
    for (int64_t until_us = clock_steady_us() + GATEWAY_RELEASE_US;
         access(path, F_OK) == 0 && clock_steady_us() < until_us;)
        usleep(1000);
}

static void retire(struct service *service, const char *path)
{
    service->is_retired = true;
    takeover_stop_listening(&service->takeover);
    proxy_retire(service->proxy);
    monitor_stop(service->monitor);
    service->monitor = NULL;
    release_gateway_socket(service);
    takeover_confirm(&service->takeover);
    follow_configuration(service, path);
    note("process %d has taken over; process %d ends when its sessions have",
         (int)service->takeover.successor_pid, (int)getpid());
}

static void offer_listeners(struct service *service)
{
    struct descriptors listeners = {0};
    proxy_list_listeners(service->proxy, &listeners);
    if (monitor_listener(service->monitor) >= 0)
        listeners.items[listeners.count++] = monitor_listener(service->monitor);
    takeover_offer(&service->takeover, listeners);
}

static void heed_successor(struct service *service)
{
    struct takeover_message message;
    takeover_receive(&service->takeover, &message);
    bool service_ends =
        message.order == TAKEOVER_DRAIN || (message.order == TAKEOVER_GONE && service->is_retired);
    if (message.order == TAKEOVER_READY)
        retire(service, message.path);
    else if (message.order == TAKEOVER_RELOAD)
        follow_configuration(service, message.path);
    else if (message.order == TAKEOVER_CANCEL)
        proxy_cancel(service->proxy, message.key, message.sender);
    else if (message.order == TAKEOVER_STOP || (service_ends && !service->draining))
        drain(service);
}

static void heed_signal(struct service *service, int signals)
{
    struct signalfd_siginfo received;
    if (read(signals, &received, sizeof received) != sizeof received)
        return;
    if (received.ssi_signo == SIGTERM || received.ssi_signo == SIGINT)
        drain(service);
    else if (received.ssi_signo == SIGHUP && !service->draining)
        reload(service);
    else if (received.ssi_signo == SIGUSR2 && service->takeover.listener >= 0)
        takeover_spawn(service->program, service->first->path);
}

static void supervise(struct service *service, int signals)
{
    const struct takeover *takeover = &service->takeover;
    while (!service->draining || !proxy_is_drained(service->proxy) || service->has_predecessor) {
        bool heeds_input = service->private_socket && !service->draining;
        struct pollfd watched[] = {
            {.fd = heeds_input ? STDIN_FILENO : -1, .events = POLLIN},
            {.fd = takeover->successor < 0 ? takeover->listener : -1, .events = POLLIN},
            {.fd = takeover->successor, .events = POLLIN},
            {.fd = service->has_predecessor ? takeover->predecessor : -1}, /* for its end */
            {.fd = signals, .events = POLLIN},
        };
        poll(watched, COUNT_OF(watched), service->draining ? DRAIN_WATCH_MS : WATCH_MS);

        char ignored[64];
        if (watched[0].revents && read(STDIN_FILENO, ignored, sizeof ignored) <= 0)
            drain(service);
        if (watched[1].revents)
            offer_listeners(service);
        if (watched[2].revents)
            heed_successor(service);
        if (watched[3].revents)
            service->has_predecessor = false;
        heed_signal(service, signals);
        if (service->draining)
            continue;
        watch_gateway(service);
        /* Orders reach an earlier process only through this one. */
        if (service->is_retired && !service->has_predecessor && !service->gateway &&
            proxy_is_vacant(service->proxy))
            drain(service);
    }
}

/* Before any thread starts, so that all inherit the mask. */
static int take_signals(void)
{
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGHUP);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a log at its size limit is one that cannot be written */
    return signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool start_private(struct service *service, struct error *error)
{
    struct proxy_config proxy_config = proxy_config_of(service, service->config);
    service->proxy = proxy_start(&proxy_config, service->private_socket, NULL, error);
    if (!service->proxy)
        return false;
    puts("ready");
    return fflush(stdout) == 0 || error_errno(error, "cannot write to standard output");
}

static bool start_listening(struct service *service, struct error *error)
{
    const struct config *config = service->config;
    struct proxy_config proxy_config = proxy_config_of(service, config);
    struct proxy_inheritance *inheritance = service->has_predecessor ? &service->inheritance : NULL;
    service->proxy = proxy_start(&proxy_config, NULL, inheritance, error);
    if (!service->proxy)
        return false;
    service->monitor = monitor_start(config->state_dir, &config->audit, proxy_read_gauges,
                                     service->proxy, &service->inheritance.listeners, error);
    if (!service->monitor && inheritance)
        proxy_retire(service->proxy);
    /* A predecessor's gateway still has the socket, so watch_gateway() starts ours. */
    return service->monitor && (inheritance || start_gateway(service, error));
}

static bool start(struct service *service, struct error *error)
{
    const struct config *config = service->config;
    service->audit = audit_open(config->state_dir, &config->audit, "proxy", error);
    if (!service->audit)
        return false;
    if (service->private_socket)
        return start_private(service, error);

    service->inheritance = (struct proxy_inheritance){.pass_on_cancel = takeover_pass_on_cancel,
                                                      .context = &service->takeover};
    service->program = file_find_program("rowfence-core", error);
    if (!service->program ||
        !takeover_ask(&service->takeover, config, &service->inheritance.listeners, error))
        return false;
    service->has_predecessor = service->takeover.predecessor >= 0;
    if (!start_listening(service, error))
        return false;
    descriptors_close(&service->inheritance.listeners);
    takeover_finish(&service->takeover, config);
    watch_gateway(service);
    note("listening on %s", config->proxy.listen);
    return true;
}

static void stop(struct service *service, int status)
{
    if (service->gateway) {
        kill(service->gateway, SIGTERM);
        waitpid(service->gateway, NULL, 0);
    }
    monitor_stop(service->monitor);
    audit_close(service->audit);
    /* Exit handlers must not run under threads that are still inside libpq. */
    if (service->proxy && !proxy_free(service->proxy))
        _exit(status);
    config_free(service->reloaded);
    free(service->program);
}

int command_serve(int argc, char **argv)
{
    struct service service = {.takeover = {.listener = -1, .predecessor = -1, .successor = -1}};
    const struct command_option options[] = {
        {"private", "NAME",
         "serve only sandboxes, on this socket in state_dir, until standard input closes",
         .text = &service.private_socket},
        {"jwt", NULL, "with --private, accept JWTs too, for `rowfence mcp`",
         .flag = &service.takes_jwts},
    };
    const struct command_usage usage = {
        .synopsis = "serve [-c FILE]",
        .description =
            "Runs the proxy, and the API gateway when `apis` is set. SIGHUP reloads the\n"
            "configuration. SIGTERM lets open transactions finish, then exits. A second\n"
            "`serve`, which SIGUSR2 starts, takes over from the first without ending a session.",
        .options = options,
        .option_count = COUNT_OF(options),
    };
    AUTO_ARGUMENTS struct arguments arguments = {0};
    arguments_parse(&arguments, &usage, argc, argv);
    if (service.private_socket &&
        (!service.private_socket[0] || strchr(service.private_socket, '/')))
        return command_fail(EXIT_USAGE, "--private takes a file name, without a folder");
    service.config = service.first = arguments_config(&arguments);

    struct error error;
    AUTO_CLOSE int signals = take_signals();
    int status = EXIT_OK;
    if (signals < 0 ? error_errno(&error, "cannot watch for signals") : start(&service, &error))
        supervise(&service, signals);
    else
        status = command_fail(EXIT_USAGE, "%s", error.message);
    stop(&service, status);
    return status;
}
