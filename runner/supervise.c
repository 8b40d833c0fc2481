#include "runner/supervise.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "runner/host/janitor.h"
#include "runner/host/storage.h"
#include "runner/obstacle.h"

enum {
    CHECK_INTERVAL_US = 100 * 1000,
    SIGNAL_GRACE_US = 3 * 1000 * 1000,
    LATE_QUERIES = 1000,
};

enum {
    WATCH_CONTROL,
    WATCH_SIGNALS,
    WATCH_OVERFLOW,
    WATCH_NOTIFICATIONS,
    WATCH_DNS,
    WATCH_FIRST_STREAM,
    WATCH_FIRST_LISTENER = WATCH_FIRST_STREAM + STREAM_COUNT,
};

struct supervisor {
    struct run *run;
    struct watch watch;
    struct descriptors sockets; /* those that no group has taken */
    struct pollfd watched[WATCH_FIRST_LISTENER + LISTENER_KINDS * HANDOFF_MAX_LISTENERS];
    int64_t deadline_us;
    int64_t next_check_us;
    int ending_signal; /* what the runner was told to end by, or 0 */
    bool has_swept;
    bool is_empty; /* the first process alone is left, and is exiting */
};

static PRINTF_LIKE(3, 4) bool conclude(struct run_result *result, enum outcome outcome,
                                       const char *format, ...)
{
    AUTO_BUF struct buf reason = {0};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&reason, format, arguments);
    va_end(arguments);
    result->outcome = outcome;
    error_set(&result->reason, "%s", buf_text(&reason));
    return true;
}

void supervise_note_failure(struct run_result *result, const struct init_report *failure)
{
    result->code = failure->status;
    if (failure->stage == STAGE_REQUEST)
        conclude(result, OUTCOME_SETUP_FAILED, "%s", failure->error.message);
    else
        conclude(result, OUTCOME_SETUP_FAILED, "%s\nTo fix this, %s.", failure->error.message,
                 obstacle_at(failure->stage).remedy);
}

bool supervise_check_limits(struct run *run)
{
    const int64_t *limits = run->request->options->limits;
    struct sandbox *sandbox = &run->sandbox;
    struct error error;
    if (cgroup_ran_out_of_memory(&sandbox->cgroup))
        return conclude(run->result, OUTCOME_OUT_OF_MEMORY,
                        "the run needed more than its %g MB of memory (--memory)",
                        (double)limits[LIMIT_MEMORY] / (1024 * 1024));
    if (sandbox->streams.written > limits[LIMIT_OUTPUT])
        return conclude(run->result, OUTCOME_OUTPUT_LIMIT,
                        "the run wrote more than its %" PRId64 " bytes of output (--output)",
                        limits[LIMIT_OUTPUT]);
    return !storage_fits(&sandbox->plan, &error) &&
           conclude(run->result, OUTCOME_DISK_LIMIT, "%s", error.message);
}

static bool check_revocation(struct run *run)
{
    revocations_refresh(run->revocations);
    return revocations_bar(run->revocations, run->request->tenant,
                           result_run_started_us(run->result->run)) &&
           conclude(run->result, OUTCOME_REVOKED, "the run was ended: its tenant has been revoked");
}

static bool check_deadline(struct supervisor *supervisor)
{
    struct run_result *result = supervisor->run->result;
    if (clock_steady_us() < supervisor->deadline_us)
        return false;
    if (!supervisor->ending_signal)
        return conclude(result, OUTCOME_TIMEOUT, "the run took longer than its %g s (--timeout)",
                        (double)supervisor->run->request->options->limits[LIMIT_TIMEOUT] / 1000);
    result->code = SIGKILL;
    return conclude(result, OUTCOME_SIGNAL, "the command was killed: it did not end on signal %d",
                    supervisor->ending_signal);
}

/* Returns whether the run is over. */
static bool check_periodically(struct supervisor *supervisor)
{
    struct run *run = supervisor->run;
    if (!supervisor->has_swept) /* only now, so that it never delays a short run */
        janitor_sweep(&run->sandbox.cgroup.janitor);
    supervisor->has_swept = true;
    bool is_over = check_revocation(run) || supervise_check_limits(run);
    supervisor->next_check_us = clock_steady_us() + CHECK_INTERVAL_US;
    return is_over;
}

static void take_sockets(struct supervisor *supervisor, const struct descriptors *sockets)
{
    struct run *run = supervisor->run;
    const int *slots = sockets->items;
    listener_group_take(&run->listeners[LISTENERS_FOR_DATABASE], &slots[SLOT_DATABASE], 1);
    listener_group_take(&run->listeners[LISTENERS_FOR_APIS], &slots[SLOT_FIRST_API],
                        sockets->count - SLOT_FIRST_API);
    supervisor->sockets = (struct descriptors){
        {slots[SLOT_DNS], slots[SLOT_SOCKET_TABLE], slots[SLOT_NOTIFICATIONS]}, 3};
    supervisor->watched[WATCH_DNS].fd = slots[SLOT_DNS];
    supervisor->watched[WATCH_NOTIFICATIONS].fd = slots[SLOT_NOTIFICATIONS];
    destinations_init(&supervisor->watch.destinations, &run->sandbox.plan,
                      slots[SLOT_SOCKET_TABLE]);
    run->result->setup_us = clock_steady_us() - run->began_us;
}

/* Returns whether the run is over. */
static bool hear(struct supervisor *supervisor)
{
    struct run_result *result = supervisor->run->result;
    struct init_report report;
    struct descriptors sockets;
    if (!sandbox_hear(&supervisor->run->sandbox, &report, &sockets))
        return check_deadline(supervisor) ||
               conclude(result, OUTCOME_ABORTED, "the sandbox was killed from outside");
    if (report.kind == REPORT_STARTED) {
        take_sockets(supervisor, &sockets);
        return false;
    }
    if (report.kind == REPORT_FAILED) {
        supervise_note_failure(result, &report);
        return true;
    }
    supervisor->is_empty = true;
    result->outcome = WIFEXITED(report.status) ? OUTCOME_EXIT : OUTCOME_SIGNAL;
    result->code = WIFEXITED(report.status) ? WEXITSTATUS(report.status) : WTERMSIG(report.status);
    return true;
}

/* The command gets a moment to end on a signal that asks it to, but none on SIGALRM. */
static void pass_signal_on(struct supervisor *supervisor)
{
    struct signalfd_siginfo received;
    if (read(supervisor->watched[WATCH_SIGNALS].fd, &received, sizeof received) <= 0)
        return;
    int number = (int)received.ssi_signo;
    sandbox_order(&supervisor->run->sandbox, number);
    int64_t deadline = clock_steady_us() + (number == SIGALRM ? 0 : SIGNAL_GRACE_US);
    if (number != SIGUSR1 && number != SIGUSR2 && deadline < supervisor->deadline_us) {
        supervisor->deadline_us = deadline;
        supervisor->ending_signal = number;
    }
}

static bool any_ready(const struct pollfd *watched, size_t count)
{
    bool ready = false;
    for (size_t i = 0; i < count; i++)
        ready |= watched[i].revents != 0;
    return ready;
}

static void await_events(struct supervisor *supervisor, bool group_ready[LISTENER_KINDS])
{
    streams_watch(&supervisor->run->sandbox.streams, supervisor->watched + WATCH_FIRST_STREAM);
    size_t starts[LISTENER_KINDS + 1] = {WATCH_FIRST_LISTENER};
    for (int i = 0; i < LISTENER_KINDS; i++)
        starts[i + 1] = starts[i] + listener_group_watch(&supervisor->run->listeners[i],
                                                         supervisor->watched + starts[i]);
    int64_t until = supervisor->next_check_us < supervisor->deadline_us ? supervisor->next_check_us
                                                                        : supervisor->deadline_us;
    int64_t wait_us = until - clock_steady_us();
    TEMP_FAILURE_RETRY(poll(supervisor->watched, starts[LISTENER_KINDS],
                            wait_us > 0 ? (int)(wait_us / 1000 + 1) : 0));
    for (int i = 0; i < LISTENER_KINDS; i++)
        group_ready[i] = any_ready(supervisor->watched + starts[i], starts[i + 1] - starts[i]);
}

/* Returns whether the run is over. */
static bool take_turn(struct supervisor *supervisor)
{
    struct run *run = supervisor->run;
    struct pollfd *watched = supervisor->watched;
    bool group_ready[LISTENER_KINDS];
    await_events(supervisor, group_ready);

    if (watched[WATCH_CONTROL].revents)
        return hear(supervisor);
    if (watched[WATCH_SIGNALS].revents)
        pass_signal_on(supervisor);
    if (watched[WATCH_NOTIFICATIONS].revents & POLLIN)
        watch_system_call(&supervisor->watch, watched[WATCH_NOTIFICATIONS].fd);
    else if (watched[WATCH_NOTIFICATIONS].revents) /* every process under the filter has ended */
        watched[WATCH_NOTIFICATIONS].fd = -1;
    if (watched[WATCH_DNS].revents)
        watch_dns(&supervisor->watch, watched[WATCH_DNS].fd);
    for (int i = 0; i < LISTENER_KINDS; i++) {
        if (group_ready[i])
            listener_group_advance(&run->listeners[i]);
    }

    struct error error;
    if (!streams_advance(&run->sandbox.streams, watched + WATCH_FIRST_STREAM, &error) ||
        !audit_flush(run->audit, &error))
        return conclude(run->result, OUTCOME_ABORTED, "the run was ended: %s", error.message);
    bool is_due = watched[WATCH_OVERFLOW].revents || clock_steady_us() >= supervisor->next_check_us;
    return (is_due && check_periodically(supervisor)) || check_deadline(supervisor);
}

void supervise(struct run *run)
{
    AUTO_CLOSE int signals = signalfd(-1, &run->passed_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    int64_t now = clock_steady_us();
    struct supervisor supervisor = {
        .run = run,
        .watch = {.audit = run->audit, .result = run->result},
        .watched = {[WATCH_CONTROL] = {run->sandbox.control, POLLIN, 0},
                    [WATCH_SIGNALS] = {signals, POLLIN, 0},
                    [WATCH_OVERFLOW] = {run->sandbox.streams.overflow, POLLIN, 0},
                    [WATCH_NOTIFICATIONS] = {-1, POLLIN, 0},
                    [WATCH_DNS] = {-1, POLLIN, 0}},
        .deadline_us = now + run->request->options->limits[LIMIT_TIMEOUT] * 1000,
        .next_check_us = now + CHECK_INTERVAL_US,
    };
    sandbox_start(&run->sandbox);
    while (!take_turn(&supervisor))
        continue;
    if (!supervisor.is_empty)
        sandbox_destroy(&run->sandbox);

    for (int i = 0; i < LATE_QUERIES; i++) {
        if (!watch_dns(&supervisor.watch, supervisor.watched[WATCH_DNS].fd))
            break;
    }
    descriptors_close(&supervisor.sockets);
    /* The proxy may have heard of a revocation first, and the command failed because of it. */
    if (run->result->outcome == OUTCOME_EXIT && run->result->code != 0)
        check_revocation(run);
}
