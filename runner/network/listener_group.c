#include "runner/network/listener_group.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runner/result.h"

enum {
    MAX_ATTEMPTS = 8
};

static const struct {
    const char *name;
    const char *shared_socket;
    bool (*start)(struct service *service, const struct run_request *request,
                  const char *socket_name, struct error *error);
} services[LISTENER_KINDS] = {
    [LISTENERS_FOR_DATABASE] = {"proxy", HANDOFF_PROXY_SOCKET, service_start_proxy},
    [LISTENERS_FOR_APIS] = {"gateway", HANDOFF_GATEWAY_SOCKET, service_start_gateway},
};

void listener_group_init(struct listener_group *group, enum listener_kind kind,
                         const struct run_request *request, const char *run)
{
    *group = (struct listener_group){
        .kind = kind,
        .request = request,
        .handoff = {.may_write = request->may_write, .started_us = result_run_started_us(run)},
        .service = SERVICE_NONE,
        .connection = -1,
    };
    snprintf(group->handoff.tenant, sizeof group->handoff.tenant, "%s", request->tenant);
    snprintf(group->handoff.run, sizeof group->handoff.run, "%s", run);
    handoff_set_claims(&group->handoff, request->claims);
    snprintf(group->private_socket, sizeof group->private_socket, "%s-%s.sock", services[kind].name,
             run);
}

bool listener_group_start_service(struct listener_group *group, struct error *error)
{
    return services[group->kind].start(&group->service, group->request, group->private_socket,
                                       error);
}

void listener_group_take(struct listener_group *group, const int *listeners, size_t count)
{
    memcpy(group->handoff.listeners, listeners, count * sizeof *listeners);
    group->handoff.listener_count = count;
}

size_t listener_group_watch(const struct listener_group *group, struct pollfd *watched)
{
    int awaited = group->connection >= 0 ? group->connection : group->service.report;
    if (awaited >= 0) {
        watched[0] = (struct pollfd){.fd = awaited, .events = POLLIN};
        return 1;
    }
    for (size_t i = 0; i < group->handoff.listener_count; i++)
        watched[i] = (struct pollfd){.fd = group->handoff.listeners[i], .events = POLLIN};
    return group->handoff.listener_count;
}

static void hang_up(struct listener_group *group)
{
    close_at(&group->connection);
    group->connection = -1;
}

static bool hand_over(struct listener_group *group, const char *socket_name, struct error *error)
{
    group->connection = handoff_connect(group->request->state_dir, socket_name, error);
    if (group->connection >= 0 && !handoff_send(group->connection, &group->handoff, error))
        hang_up(group);
    return group->connection >= 0;
}

static bool find_service(struct listener_group *group, struct error *error)
{
    bool is_remote = group->kind == LISTENERS_FOR_DATABASE && group->request->options->remote.host;
    if (!is_remote && hand_over(group, services[group->kind].shared_socket, error))
        return true;
    if (!group->service.process && !listener_group_start_service(group, error))
        return false;
    return group->service.report >= 0 || hand_over(group, group->private_socket, error);
}

/* The service has hung up. Returns whether to look for another. */
static bool take_back(struct listener_group *group, struct error *error)
{
    char line[sizeof error->message] = "";
    recv(group->connection, line, sizeof line - 1, MSG_DONTWAIT);
    line[strcspn(line, "\n")] = '\0';
    hang_up(group);
    return ++group->attempts < MAX_ATTEMPTS ||
           error_set(error, "%s", line[0] ? line : "it keeps ending");
}

static bool step(struct listener_group *group, struct error *error)
{
    if (group->connection >= 0)
        return take_back(group, error);
    if (group->service.report < 0)
        return find_service(group, error);
    if (!service_read_report(&group->service))
        return error_set(error, "it did not start");
    return hand_over(group, group->private_socket, error);
}

void listener_group_advance(struct listener_group *group)
{
    struct error error;
    if (step(group, &error))
        return;
    fprintf(stderr, "rowfence: the sandbox cannot use the %s: %s\n", services[group->kind].name,
            error.message);
    listener_group_end(group);
}

void listener_group_end(struct listener_group *group)
{
    hang_up(group);
    while (group->handoff.listener_count > 0)
        close(group->handoff.listeners[--group->handoff.listener_count]);
    if (group->service.process) {
        AUTO_FREE char *path = xasprintf("%s/%s", group->request->state_dir, group->private_socket);
        unlink(path); /* in case it has to be killed */
    }
    service_stop(&group->service);
}
