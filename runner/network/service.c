#include "runner/network/service.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"

enum {
    STOP_PATIENCE_MS = 5000
};

/* In a session of its own, so that Ctrl-C is the command's alone. */
static int spawn(pid_t *process, const char *const *words, int input, int output)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    int cause = posix_spawn(process, words[0], &actions, &attributes, (char **)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static bool start(struct service *service, const char *const *words, struct error *error)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    bool piped = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    *service = (struct service){.lifeline = input[1], .report = output[0]};
    int cause = piped ? spawn(&service->process, words, input[0], output[1]) : errno;
    close_at(&input[0]);
    close_at(&output[1]);
    return cause == 0 || error_set(error, "cannot run %s: %s", words[0], strerror(cause));
}

bool service_start_proxy(struct service *service, const struct run_request *request,
                         const char *socket_name, struct error *error)
{
    const struct remote_proxy *remote = &request->options->remote;
    AUTO_FREE char *program =
        file_find_program(remote->host ? "rowfence-relay" : "rowfence-core", error);
    const char *const proxy[] = {
        program, "serve", "--private", socket_name, "-c", request->config_path, NULL};
    const char *const relay[] = {program, request->config_path, socket_name, NULL};
    return program && start(service, remote->host ? relay : proxy, error);
}

bool service_start_gateway(struct service *service, const struct run_request *request,
                           const char *socket_name, struct error *error)
{
    pid_t process = request->start_gateway(request->config_path, socket_name, error);
    service->process = process > 0 ? process : 0;
    return process > 0;
}

bool service_read_report(struct service *service)
{
    char line[512];
    AUTO_CLOSE int report = service->report;
    service->report = -1;
    return read(report, line, sizeof line) > 0;
}

void service_stop(struct service *service)
{
    close_at(&service->lifeline);
    close_at(&service->report);
    if (service->process > 0) {
        if (service->lifeline < 0)
            kill(service->process, SIGTERM);
        /* One that is still starting has nothing to finish. */
        AUTO_CLOSE int ended = (int)syscall(SYS_pidfd_open, service->process, 0);
        if (service->report < 0)
            poll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, STOP_PATIENCE_MS);
        kill(service->process, SIGKILL);
        waitpid(service->process, NULL, 0);
    }
    *service = SERVICE_NONE;
}
