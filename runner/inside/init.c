/*
 * Builds the sandbox from inside its new namespaces, and then starts and outlives the command.
 *
 * Guarantees that the command starts only after every step has succeeded: in its cgroups, in a root
 * of its own, without capabilities or the runner's descriptors, and under the seccomp filter.
 * Assumes a sound kernel, and a plan that shows no secret (host/view.h).
 *
 * Namespaces alone would not do. A descriptor keeps working across them, so after `rowfence run ...
 * 3</` the code could read the host with openat(3, ...).
 */
#include "runner/inside/init.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/inside/confine.h"
#include "runner/inside/landlock.h"
#include "runner/inside/listeners.h"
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
    struct descriptors sockets;
    struct init_report report;
};

static void tell_runner(const struct init *init)
{
    /* Not sendmsg(), which the filter would hold for a runner that is not yet listening. */
    send(init->control, &init->report, sizeof init->report, MSG_NOSIGNAL);
}

static noreturn void leave(const struct init *init)
{
    tell_runner(init);
    _exit(EXIT_FAILURE);
}

static void await_order(const struct init *init, char expected)
{
    char order = 0;
    if (read(init->control, &order, 1) != 1 || order != expected)
        _exit(EXIT_FAILURE);
}

static bool join_cgroup(const struct cgroup *cgroup, struct error *error)
{
    /* No quota holds a real-time process, as this is when the runner is one. */
    struct sched_param priority;
    if (sched_getparam(0, &priority) == 0 && priority.sched_priority > 0 &&
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) != 0)
        return error_errno(error, "cannot give up real-time priority");
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        int entrance = cgroup->members[i].entrance;
        if (entrance >= 0 && write(entrance, "0", 1) != 1)
            return error_errno(error, "cannot enter the run's cgroup");
    }
    return true;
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

/* Courtesies to the host, which are skipped where its /proc is read-only. */
static void yield_to_host(void)
{
    kernel_set(AT_FDCWD, "/proc/self/oom_score_adj", "%d", OOM_SCORE_ADJUSTMENT);
    kernel_set(AT_FDCWD, "/proc/sys/user/max_inotify_instances", "%d", INOTIFY_INSTANCES);
    kernel_set(AT_FDCWD, "/proc/sys/user/max_inotify_watches", "%d", INOTIFY_WATCHES);
}

/* The capabilities stay for now, because the namespace has no root to change from. */
static bool become_user(const struct plan *plan, struct error *error)
{
    const unsigned id = SANDBOX_USER_ID;
    if ((plan->privileged && setgroups(0, NULL) != 0) || setresgid(id, id, id) != 0 ||
        setresuid(id, id, id) != 0)
        return error_errno(error, "cannot become the sandbox's user");
    /* Both after the change of user, which resets them. This memory holds the configuration. */
    return (prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0) ||
           error_errno(error, "cannot protect the sandbox's first process");
}

static bool build(struct init *init, const struct cgroup *cgroup, const struct streams *streams)
{
    struct plan *plan = init->plan;
    struct error *error = &init->report.error;
    enum stage *stage = &init->report.stage;
    umask(022);

    *stage = STAGE_CGROUP;
    if (!join_cgroup(cgroup, error))
        return false;
    *stage = STAGE_NAMESPACES;
    if (unshare(CLONE_NEWCGROUP) != 0)
        return error_errno(error, "cannot make a cgroup namespace");
    if (!take_streams(init, streams, error) || !listeners_open(plan, &init->sockets, error))
        return false;
    /* Still as the runner's user, who can reach the paths. */
    *stage = STAGE_REQUEST;
    if (!rootfs_open_binds(plan, error))
        return false;

    await_order(init, ORDER_BUILD);
    yield_to_host();
    *stage = STAGE_NAMESPACES;
    if (!become_user(plan, error) || !rootfs_begin(error))
        return false;
    *stage = STAGE_PROC;
    if (!rootfs_mount_proc(error))
        return false;
    *stage = STAGE_REQUEST;
    if (!rootfs_finish(plan, error))
        return false;
    environ = (char **)plan->environment.items;
    return programs_restrict(plan, stage, error) && landlock_deny_outside_sockets(error) &&
           confine_drop_privileges(error);
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only when there is no command to become, and then whether that is as planned. */
static bool execute(const struct plan *plan, int notifications, struct init_report *report)
{
    reset_signals();
    setpgid(0, 0);
    report->stage = STAGE_SECCOMP;
    /* The limits come second, since one of them could leave no room for the descriptor. */
    if (!confine_system_calls(notifications, &report->error) ||
        !confine_resources(plan, &report->error))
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

static int command_main(void *argument)
{
    struct init *init = argument;
    if (!execute(init->plan, init->sockets.items[SLOT_NOTIFICATIONS], &init->report))
        tell_runner(init);
    return 0;
}

/*
 * Until it executes the command, the child shares this memory, which is quicker than copying it,
 * and this table of descriptors, which is how the filter's descriptor gets here: under the filter,
 * the child could not send it.
 */
static pid_t start_command(struct init *init)
{
    pid_t command = kernel_spawn(command_main, init, CLONE_VFORK | CLONE_FILES);
    struct init_report started = {.kind = REPORT_STARTED};
    if (command < 0 || !descriptors_send(init->control, &started, sizeof started, &init->sockets)) {
        error_errno(&init->report.error, "cannot start the command");
        leave(init);
    }
    descriptors_close(&init->sockets);
    close(STDIN_FILENO);
    return command;
}

/* The kernel would kill the others when this process exits, but would not count their time. */
static noreturn void end_sandbox(void)
{
    kill(-1, SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

static void pass_signal_on(const struct init *init, pid_t command)
{
    char number;
    if (read(init->control, &number, 1) != 1)
        end_sandbox();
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
            end_sandbox();
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
            if (ended != command)
                continue;
            init->report = (struct init_report){.kind = REPORT_ENDED, .status = status};
            tell_runner(init);
            end_sandbox();
        }
    }
}

noreturn void init_main(struct plan *plan, const struct cgroup *cgroup,
                        const struct streams *streams, int control)
{
    struct init init = {plan, control,
                        .report = {.kind = REPORT_FAILED, .status = STATUS_SETUP_FAILED}};
    if (!build(&init, cgroup, streams))
        leave(&init);

    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGALRM);
    sigprocmask(SIG_SETMASK, &awaited, NULL);
    int signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0) {
        error_errno(&init.report.error, "cannot watch for signals");
        leave(&init);
    }
    await_order(&init, ORDER_START);
    alarm((unsigned)(plan->request->options->limits[LIMIT_TIMEOUT] / 1000) + TIMEOUT_MARGIN_S);
    tend(&init, start_command(&init), signals);
}
