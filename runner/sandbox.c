#include "runner/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/host/identity.h"
#include "runner/kernel.h"

/* The command's process adds the network and cgroup namespaces (inside/launch.h). */
enum {
    NAMESPACES = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS
};

enum {
    END_PATIENCE_MS = 300
};

static bool start_init(struct sandbox *sandbox, struct init_report *failure)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(&failure->error, "cannot make a socket pair");
    sandbox->control = ends[0];
    AUTO_CLOSE int inside = ends[1];
    sandbox->init = kernel_clone(NAMESPACES, sandbox->cgroup.unified);
    if (sandbox->init == 0)
        init_main(&sandbox->plan, &sandbox->streams, inside);
    if (sandbox->init > 0)
        return true;

    bool kept_out = sandbox->cgroup.unified >= 0 && (errno == EACCES || errno == ENOENT);
    failure->stage = kept_out ? STAGE_CGROUP : STAGE_NAMESPACES;
    return error_errno(&failure->error, "cannot %s",
                       kept_out ? "enter the run's cgroup" : "make the sandbox's namespaces");
}

bool sandbox_create(struct sandbox *sandbox, struct init_report *failure)
{
    struct plan *plan = &sandbox->plan;
    *failure = (struct init_report){.kind = REPORT_FAILED, .status = STATUS_SETUP_FAILED};
    sandbox->init = sandbox->control = -1;
    identity_open_shares(plan);
    if (!streams_open(&sandbox->streams, plan->request->options->limits[LIMIT_OUTPUT],
                      plan->host_user, &failure->error) ||
        !start_init(sandbox, failure))
        return false;
    kernel_run_elsewhere(sandbox->init);
    streams_hand_over(&sandbox->streams);
    if (!identity_map(plan, sandbox->init, &failure->error)) {
        failure->stage = plan->privileged ? STAGE_USER : STAGE_NAMESPACES;
        return false;
    }
    sandbox_order(sandbox, ORDER_BUILD);
    return true;
}

void sandbox_start(const struct sandbox *sandbox)
{
    static const enum limit limits[] = {LIMIT_CPUS, LIMIT_MEMORY, LIMIT_TASKS};
    const struct cgroup_member *members = sandbox->cgroup.members;
    struct start_order order = {.limits_cpu = members[LIMIT_CPUS].entrance >= 0};
    memcpy(order.weak, sandbox->plan.weak, sizeof order.weak);
    struct descriptors entrances = {0};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (members[limits[i]].entrance >= 0)
            entrances.items[entrances.count++] = members[limits[i]].entrance;
    }
    /* Hanging up ends a sandbox that is still waiting, and sandbox_hear() tells how it ended. */
    if (!descriptors_send(sandbox->control, &order, sizeof order, &entrances))
        shutdown(sandbox->control, SHUT_WR);
}

void sandbox_order(const struct sandbox *sandbox, int order)
{
    /* If this fails, the sandbox has ended, and sandbox_hear() tells how. */
    char byte = (char)order;
    send(sandbox->control, &byte, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool sandbox_hear(const struct sandbox *sandbox, struct init_report *report,
                  struct descriptors *descriptors)
{
    ssize_t length;
    do /* A process that exits with orders unread causes one reset, ahead of its last report. */
        length = descriptors_receive(sandbox->control, report, sizeof *report, descriptors);
    while (length < 0 && errno == ECONNRESET);
    return length == sizeof *report;
}

void sandbox_destroy(struct sandbox *sandbox)
{
    if (sandbox->init > 0) {
        /* The first process takes this as the order to end the others, and then hangs up. */
        shutdown(sandbox->control, SHUT_WR);
        poll(&(struct pollfd){.fd = sandbox->control}, 1, END_PATIENCE_MS);
        kill(sandbox->init, SIGKILL);
        TEMP_FAILURE_RETRY(wait4(sandbox->init, NULL, 0, &sandbox->usage));
    }
    sandbox->init = -1;
    close_at(&sandbox->control);
}
