#include "runner/network/service.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "common/spawn.h"

enum {
    STOP_PATIENCE_MS = 5000
};

bool service_start(struct service *service, const char *const *words, char *const *environment,
                   struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot make a pipe");
    AUTO_CLOSE int input = ends[0];
    service->lifeline = ends[1];
    const struct spawn spawn = {words, .input = &input, .keeps_stderr = true,
                                .environment = environment};
    pid_t process = spawn_with_output(&spawn, &service->report, error);
    service->process = process > 0 ? process : 0;
    return process > 0;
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
    return program && service_start(service, remote->host ? relay : proxy, NULL, error);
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
