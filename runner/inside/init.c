/*
 * Builds the sandbox from inside its new namespaces, and then starts and outlives the command.
 *
 * Guarantees that the command starts only after every step has succeeded: in its cgroups, in a root
 * and a network of its own, without capabilities or the runner's descriptors, and under the seccomp
 * filter.
 * Assumes a sound kernel, and a plan that shows no secret (host/view.h).
 *
 * Namespaces alone would not do. A descriptor keeps working across them, so after `rowfence run ...
 * 3</` the code could read the host with openat(3, ...).
 */
#include "runner/inside/init.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/inside/confine.h"
#include "runner/inside/launch.h"
#include "runner/inside/programs.h"
#include "runner/inside/rootfs.h"
#include "runner/kernel.h"

enum {
    /* The runner enforces the timeout. This is for a runner that has been stopped. */
    TIMEOUT_MARGIN_S = 2,
    /* The kernel picks the sandbox before the host's own processes when memory runs out. */
    OOM_SCORE_ADJUSTMENT = 500,
    /* These count against the allowance of the user who started the run. */
    INOTIFY_INSTANCES = 8,
    INOTIFY_WATCHES = 1024,
};

struct init {
    struct plan *plan;
    int control;
    int signals;
    struct launch command;
    struct init_report report;
};

static void tell_runner(const struct init *init)
{
    send(init->control, &init->report, sizeof init->report, MSG_NOSIGNAL);
}

static void await_build_order(const struct init *init)
{
    char order = 0;
    if (read(init->control, &order, 1) != 1 || order != ORDER_BUILD)
        _exit(EXIT_FAILURE);
}

/* Nothing else that the runner had open, or had inherited, stays open. */
static bool take_streams(struct init *init, const struct streams *streams, struct error *error)
{
    LIST_OF(int) kept = {0};
    LIST_ADD(&init->plan->arena, kept, init->control);
    for (size_t i = 0; i < init->plan->binds.count; i++)
        LIST_ADD(&init->plan->arena, kept, init->plan->binds.items[i].tree);
    bool taken = true;
    for (int i = 0; i < STREAM_COUNT; i++)
        taken = taken && dup2(streams->inside[i], i) == i;
    return (taken && setsid() >= 0 && kernel_close_others(STREAM_COUNT, kept.items, kept.count)) ||
           error_errno(error, "cannot leave the runner's descriptors behind");
}

/* This and the OOM score are courtesies, which are skipped where the host's /proc is read-only. */
static void limit_inotify(void)
{
    kernel_set(AT_FDCWD, "/proc/sys/user/max_inotify_instances", "%d", INOTIFY_INSTANCES);
    kernel_set(AT_FDCWD, "/proc/sys/user/max_inotify_watches", "%d", INOTIFY_WATCHES);
}

/* A change of user resets the signal, so that comes second. */
static bool become_user(const struct plan *plan, struct error *error)
{
    return confine_to_user(plan, error) &&
           (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 ||
            error_errno(error, "cannot tie the sandbox to the runner"));
}

static bool watch_signals(struct init *init, struct error *error)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGALRM);
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    init->signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    return init->signals >= 0 || error_errno(error, "cannot watch for signals");
}

static bool build(struct init *init, const struct streams *streams)
{
    struct plan *plan = init->plan;
    struct error *error = &init->report.error;
    enum stage *stage = &init->report.stage;
    umask(022);
    environ = (char **)plan->environment.items;

    *stage = STAGE_NAMESPACES;
    if (!take_streams(init, streams, error) || !watch_signals(init, error))
        return false;
    kernel_set(AT_FDCWD, "/proc/self/oom_score_adj", "%d", OOM_SCORE_ADJUSTMENT);
    await_build_order(init);
    if (!launch_begin(&init->command, plan, init->control, error))
        return false;
    limit_inotify();
    /* Still as the runner's user, who can reach the paths. */
    *stage = STAGE_REQUEST;
    if (!rootfs_open_binds(plan, error))
        return false;
    *stage = STAGE_NAMESPACES;
    if (!become_user(plan, error) || !rootfs_begin(error))
        return false;
    *stage = STAGE_PROC;
    if (!rootfs_mount_proc(error))
        return false;
    *stage = STAGE_REQUEST;
    return rootfs_finish(plan, error) && programs_mount(plan, error);
}

static bool release_command(struct init *init, const struct launch_handover *handover)
{
    struct error *error = &init->report.error;
    struct init_report started = {.kind = REPORT_STARTED};
    init->report.stage = STAGE_CGROUP;
    /* The others would have nothing to limit, and can be removed while this process exits. */
    if (!confine_to_cgroups(&handover->cpu_entrance, error))
        return false;
    init->report.stage = STAGE_NAMESPACES;
    AUTO_CLOSE int network = ioctl(handover->sockets.items[SLOT_DATABASE], SIOCGSKNS);
    if (network < 0 || setns(network, CLONE_NEWNET) != 0)
        return error_errno(error, "cannot enter the sandbox's network");
    init->report.stage = STAGE_REQUEST;
    return (launch_release(&init->command) &&
            descriptors_send(init->control, &started, sizeof started, &handover->sockets)) ||
           error_errno(error, "cannot start the command");
}

static bool start_command(struct init *init)
{
    struct launch_handover handover;
    if (!launch_await(&init->command, init->signals, &handover))
        _exit(EXIT_FAILURE); /* it has told the runner why */
    if (!release_command(init, &handover))
        return false;
    descriptors_close(&handover.sockets);
    descriptors_close(&handover.entrances);
    close(STDIN_FILENO);
    /* The command need not wait for this, since it can neither trace nor read this process. */
    return confine_drop_privileges(&init->report.error);
}

/* The kernel would kill the others when this process exits, but would not count their time. */
static noreturn void end_sandbox(const struct init *init)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    /* Exiting takes the mounts down, and meanwhile the runner can do its part. */
    close_range(STDOUT_FILENO, STDERR_FILENO, 0);
    if (init->report.kind == REPORT_ENDED)
        tell_runner(init);
    _exit(EXIT_SUCCESS);
}

static void pass_signal_on(const struct init *init, pid_t command)
{
    char number;
    if (read(init->control, &number, 1) != 1)
        end_sandbox(init);
    /* A terminal sends these two to a whole job. */
    bool to_job = number == SIGINT || number == SIGQUIT;
    if (!to_job || kill(-command, number) != 0)
        kill(command, number);
}

static noreturn void tend(struct init *init, pid_t command, int signals)
{
    struct pollfd watched[] = {{init->control, POLLIN, 0}, {signals, POLLIN, 0}};
    for (;;) {
        poll(watched, COUNT_OF(watched), -1);
        if (watched[0].revents)
            pass_signal_on(init, command);
        struct signalfd_siginfo received;
        if (read(signals, &received, sizeof received) > 0 && received.ssi_signo == SIGALRM &&
            received.ssi_code == SI_KERNEL)
            end_sandbox(init);
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
            if (ended != command)
                continue;
            init->report = (struct init_report){.kind = REPORT_ENDED, .status = status};
            end_sandbox(init);
        }
    }
}

noreturn void init_main(struct plan *plan, const struct streams *streams, int control)
{
    struct init init = {plan, control,
                        .report = {.kind = REPORT_FAILED, .status = STATUS_SETUP_FAILED}};
    if (!build(&init, streams) || !start_command(&init)) {
        tell_runner(&init);
        _exit(EXIT_FAILURE);
    }
    alarm((unsigned)(plan->request->options->limits[LIMIT_TIMEOUT] / 1000) + TIMEOUT_MARGIN_S);
    tend(&init, init.command.process, init.signals);
}
