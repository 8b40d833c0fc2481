#include "runner/inside/launch.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runner/inside/confine.h"
#include "runner/inside/landlock.h"
#include "runner/inside/listeners.h"
#include "runner/inside/programs.h"
#include "runner/kernel.h"

struct command {
    struct plan *plan;
    int control;
    int channel;
    struct launch_handover handover;
    struct init_report report;
};

static void await_start_order(struct command *command)
{
    struct start_order order;
    if (descriptors_receive(command->control, &order, sizeof order, &command->handover.entrances) !=
        sizeof order)
        _exit(EXIT_FAILURE);
    memcpy(command->plan->weak, order.weak, sizeof order.weak);
    command->handover.cpu_entrance =
        (struct descriptors){{command->handover.entrances.items[0]}, order.limits_cpu};
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* All that does not need the file system. */
static bool prepare(struct command *command)
{
    struct descriptors *sockets = &command->handover.sockets;
    struct error *error = &command->report.error;
    enum stage *stage = &command->report.stage;
    kernel_run_elsewhere(getppid());
    reset_signals();
    setpgid(0, 0);

    *stage = STAGE_NAMESPACES;
    if (unshare(CLONE_NEWNET) != 0)
        return error_errno(error, "cannot make a network namespace");
    if (!listeners_open(command->plan, sockets, error))
        return false;
    await_start_order(command);
    *stage = STAGE_CGROUP;
    if (!confine_to_cgroups(&command->handover.entrances, error))
        return false;
    *stage = STAGE_NAMESPACES;
    if (unshare(CLONE_NEWCGROUP) != 0)
        return error_errno(error, "cannot make a cgroup namespace");
    if (!confine_to_user(command->plan, error) || !confine_drop_privileges(error))
        return false;
    *stage = STAGE_SECCOMP;
    return confine_system_calls(sockets->items[SLOT_NOTIFICATIONS], error);
}

static bool hand_over(struct command *command)
{
    const int kept[] = {command->control, command->channel};
    return (close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) == 0 &&
            kernel_close_others(STDERR_FILENO + 1, kept, COUNT_OF(kept)) &&
            write(command->channel, &command->handover, sizeof command->handover) > 0) ||
           error_errno(&command->report.error, "cannot leave the sandbox's descriptors behind");
}

/* pivot_root() moves every process of the namespace, but its manual does not promise to. */
static bool enter_root(struct command *command)
{
    struct error *error = &command->report.error;
    dev_t finished;
    struct stat root;
    if (read(command->channel, &finished, sizeof finished) != sizeof finished)
        _exit(EXIT_FAILURE);
    command->report.stage = STAGE_REQUEST;
    if (stat("/", &root) != 0 || root.st_dev != finished)
        return error_set(error, "the command was left outside the sandbox's root");
    return chdir(command->plan->folder) == 0 ||
           error_errno(error, "cannot start in %s in the sandbox", command->plan->folder);
}

/* Returns only when there is no command to become, and then whether that is as planned. */
static bool execute(struct plan *plan, struct init_report *report)
{
    /* The limits come last, since one of them could leave no room for a descriptor. */
    if (!programs_enforce(plan, &report->stage, &report->error) ||
        !landlock_deny_outside_sockets(&report->error) || !confine_resources(plan, &report->error))
        return false;
    if (plan->arguments.count == 0)
        return true;

    const char *program = plan->arguments.items[0];
    execvp(program, (char **)plan->arguments.items);
    report->stage = STAGE_REQUEST;
    report->status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
    bool unlisted = errno == EACCES && plan->request->options->programs.count > 0;
    return error_set(&report->error, "cannot run %s in the sandbox: %s%s", program, strerror(errno),
                     unlisted ? "; is it in sandbox.programs?" : "");
}

static noreturn void command_main(struct plan *plan, int control, int channel)
{
    struct command command = {plan, control, channel,
                              .report = {.kind = REPORT_FAILED, .status = STATUS_SETUP_FAILED}};
    if (prepare(&command) && hand_over(&command) && enter_root(&command) &&
        execute(plan, &command.report))
        _exit(EXIT_SUCCESS);
    /* Not sendmsg(), which the filter would hold for a runner that may not be listening. */
    send(control, &command.report, sizeof command.report, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

bool launch_begin(struct launch *launch, struct plan *plan, int control, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(error, "cannot make a socket pair");
    launch->channel = ends[0];
    launch->process = kernel_clone(CLONE_FILES, -1);
    if (launch->process == 0)
        command_main(plan, control, ends[1]);
    sched_yield(); /* it has the longer way to go, and may be waiting for this processor */
    return launch->process > 0 || error_errno(error, "cannot start the command");
}

bool launch_await(const struct launch *launch, int ended, struct launch_handover *handover)
{
    struct pollfd watched[] = {{launch->channel, POLLIN, 0}, {ended, POLLIN, 0}};
    TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1));
    return recv(launch->channel, handover, sizeof *handover, MSG_DONTWAIT) == sizeof *handover;
}

bool launch_release(const struct launch *launch)
{
    struct stat root;
    return stat("/", &root) == 0 && write(launch->channel, &root.st_dev, sizeof root.st_dev) > 0;
}
