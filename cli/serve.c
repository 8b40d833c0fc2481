/* rowfence serve: runs the proxy, the monitor and the gateway, and answers signals. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/audit.h"
#include "cli/arguments.h"
#include "common/clock.h"
#include "common/handoff.h"
#include "gateway/gateway.h"
#include "proxy/base/note.h"
#include "proxy/proxy.h"

enum {
    WATCH_MS = 200,
    DRAIN_WATCH_MS = 2,
    GATEWAY_RETRY_US = 2000000
};

struct service {
    const char *private_socket;
    const struct config *first; /* for what a reload cannot change */
    struct config *reloaded;
    const struct config *config;
    struct proxy *proxy;
    struct audit *audit;
    struct monitor *monitor;
    pid_t gateway; /* 0 when none runs */
    int64_t gateway_retry_us;
    bool draining;
};

static struct proxy_config proxy_config_of(const struct config *config)
{
    return (struct proxy_config){config->state_dir, &config->proxy, &config->policy,
                                 &config->audit};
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

static bool try_reload(struct service *service, struct error *error)
{
    struct config *config = config_load(service->first->path, error);
    if (!config)
        return false;
    struct proxy_config proxy_config = proxy_config_of(config);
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
    note_what_needs_restart(service->first, config);
    return true;
}

static void reload(struct service *service)
{
    struct error error;
    struct error log_error;
    bool reloaded = try_reload(service, &error);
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
    proxy_drain(service->proxy, patient ? service->config->proxy.drain_timeout_ms : 0);
    service->draining = true;
}

static void supervise(struct service *service, int signals)
{
    while (!service->draining || !proxy_is_drained(service->proxy)) {
        bool heeds_input = service->private_socket && !service->draining;
        struct pollfd watched[] = {{.fd = signals, .events = POLLIN},
                                   {.fd = heeds_input ? STDIN_FILENO : -1, .events = POLLIN}};
        poll(watched, COUNT_OF(watched), service->draining ? DRAIN_WATCH_MS : WATCH_MS);

        char ignored[64];
        if (watched[1].revents && read(STDIN_FILENO, ignored, sizeof ignored) <= 0)
            drain(service);
        struct signalfd_siginfo received;
        if (read(signals, &received, sizeof received) == sizeof received) {
            if (received.ssi_signo != SIGHUP)
                drain(service);
            else if (!service->draining)
                reload(service);
        }
        if (!service->draining)
            watch_gateway(service);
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
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a log at its size limit is one that cannot be written */
    return signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool start(struct service *service, struct error *error)
{
    const struct config *config = service->config;
    struct proxy_config proxy_config = proxy_config_of(config);
    service->audit = audit_open(config->state_dir, &config->audit, "proxy", error);
    if (!service->audit ||
        !(service->proxy = proxy_start(&proxy_config, service->private_socket, error)))
        return false;
    if (service->private_socket) {
        puts("ready");
        return fflush(stdout) == 0 || error_errno(error, "cannot write to standard output");
    }
    service->monitor =
        monitor_start(config->state_dir, &config->audit, proxy_read_gauges, service->proxy, error);
    if (!service->monitor || !start_gateway(service, error))
        return false;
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
}

int command_serve(int argc, char **argv)
{
    struct service service = {0};
    const struct command_option options[] = {
        {"private", "NAME",
         "serve only sandboxes, on this socket in state_dir, until standard input closes",
         .text = &service.private_socket},
    };
    const struct command_usage usage = {
        .synopsis = "serve [-c FILE]",
        .description =
            "Runs the proxy, and the API gateway when `apis` is set. SIGHUP reloads the\n"
            "configuration. SIGTERM lets open transactions finish, then exits.",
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
