#include "runner/run.h"

#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "runner/host/prepare.h"
#include "runner/supervise.h"

enum {
    AUTHORITY_MAX_BYTES = 64 * 1024,
    RECORDED_COMMAND_BYTES = 4096,
    DRAIN_PATIENCE_S = 1,
};

static void take_over_signals(sigset_t *passed)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2};
    sigemptyset(passed);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(passed, numbers[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(passed, SIGHUP);
    sigprocmask(SIG_BLOCK, passed, NULL);

    /* A stopped runner would watch nothing, while its sandbox ran on. */
    static const int ignored[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Quoted as a shell would need it. */
static void add_word(struct buf *line, const char *word)
{
    if (line->length > 0)
        buf_add_byte(line, ' ');
    bool plain = word[0] && !strpbrk(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!");
    if (!plain)
        buf_add_byte(line, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_text(line, "'\\'");
        buf_add_byte(line, *word);
    }
    if (!plain)
        buf_add_byte(line, '\'');
}

static bool record_start(const struct run *run, struct error *error)
{
    AUTO_BUF struct buf command = {0};
    for (const char *const *word = run->request->command; *word; word++)
        add_word(&command, *word);
    if (command.length > RECORDED_COMMAND_BYTES) {
        buf_truncate(&command, RECORDED_COMMAND_BYTES);
        buf_add_text(&command, "...");
    }
    struct audit_field fields[] = {
        AUDIT_TEXT("run", run->result->run), AUDIT_TEXT("sub", run->request->subject),
        AUDIT_TEXT("event", "start"), AUDIT_TEXT("command", buf_text(&command)),
        AUDIT_FLAG("write", run->request->may_write)};
    audit_event(run->audit, run->request->tenant, "run", fields, COUNT_OF(fields));
    return audit_flush(run->audit, error);
}

static void record_end(const struct run *run)
{
    struct run_result *result = run->result;
    struct audit_field fields[] = {
        AUDIT_TEXT("run", result->run),
        AUDIT_TEXT("sub", run->request->subject),
        AUDIT_TEXT("event", "end"),
        AUDIT_TEXT("outcome", result_outcome_name(result)),
        AUDIT_NUMBER("status", result_exit_status(result)),
        AUDIT_TEXT("reason", result->reason.message[0] ? result->reason.message : NULL),
        AUDIT_NUMBER("duration_us", result->wall_us),
        AUDIT_NUMBER("cpu_us", result->cpu_us),
        AUDIT_NUMBER("peak_memory_bytes", result->peak_memory),
        AUDIT_NUMBER("blocked_attempts", result->blocked_attempts),
    };
    audit_event(run->audit, run->request->tenant, "run", fields, COUNT_OF(fields));
    struct error error;
    if (!audit_flush(run->audit, &error) && !result->reason.message[0])
        error_set(&result->reason, "the end of the run is not on record: %s", error.message);
}

/* The first gateway to start makes the authority. */
static bool read_authority(struct run *run, struct error *error)
{
    const struct run_request *request = run->request;
    if (request->endpoints.count == 0)
        return true;
    return (access(request->authority_path, F_OK) == 0 ||
            listener_group_start_service(&run->listeners[LISTENERS_FOR_APIS], error)) &&
           file_read(request->authority_path, AUTHORITY_MAX_BYTES, &run->sandbox.plan.authority,
                     error);
}

static int64_t microseconds(struct timeval time)
{
    return time.tv_sec * 1000000 + time.tv_usec;
}

static void note_usage(const struct run *run)
{
    const struct sandbox *sandbox = &run->sandbox;
    struct run_result *result = run->result;
    int64_t written = sandbox->streams.written;
    result->output_bytes = written < sandbox->streams.limit ? written : sandbox->streams.limit;
    if (result->peak_memory < 0)
        result->peak_memory = sandbox->usage.ru_maxrss * 1024;
    result->cpu_us = microseconds(sandbox->usage.ru_utime) + microseconds(sandbox->usage.ru_stime);
    memcpy(result->weak, sandbox->plan.weak, sizeof result->weak);
}

static bool complete_limits(struct run *run, struct init_report *failure)
{
    const struct runner_options *options = run->request->options;
    if (cgroup_complete(&run->sandbox.cgroup, options, run->sandbox.plan.weak, &failure->error) ||
        options->allow_weak_limits)
        return true;
    failure->stage = STAGE_CGROUP;
    return false;
}

static void run_planned(struct run *run)
{
    struct sandbox *sandbox = &run->sandbox;
    struct init_report failure;
    cgroup_begin(&sandbox->cgroup, run->request->options, run->result->run);
    /* The run gets its limits, and goes on record, while the sandbox builds itself. */
    if (sandbox_create(sandbox, &failure) && complete_limits(run, &failure) &&
        record_start(run, &failure.error)) {
        supervise(run);
    } else {
        supervise_note_failure(run->result, &failure);
        sandbox_destroy(sandbox);
    }
    for (int i = 0; i < LISTENER_KINDS; i++)
        listener_group_end(&run->listeners[i]);
    /* A reader that has stalled must not make the runner deaf to Ctrl-C. */
    if (!streams_drain(&sandbox->streams, DRAIN_PATIENCE_S))
        sigprocmask(SIG_UNBLOCK, &run->passed_signals, NULL);
    streams_finish(&sandbox->streams);

    /* A command that a limit cut short may look as if it had ended by itself. */
    enum outcome outcome = run->result->outcome;
    if (outcome == OUTCOME_EXIT || outcome == OUTCOME_SIGNAL || outcome == OUTCOME_ABORTED)
        supervise_check_limits(run);
    run->result->peak_memory = cgroup_peak_memory(&sandbox->cgroup);
    cgroup_close(&sandbox->cgroup);
    sandbox_destroy(sandbox);
    note_usage(run);
    cgroup_remove(&sandbox->cgroup);
}

static void run_admitted(struct run *run)
{
    struct run_result *result = run->result;
    for (int i = 0; i < LISTENER_KINDS; i++)
        listener_group_init(&run->listeners[i], (enum listener_kind)i, run->request, result->run);
    plan_init(&run->sandbox.plan, run->request);
    if (read_authority(run, &result->reason) &&
        plan_complete(&run->sandbox.plan, result->run, &result->reason))
        run_planned(run);
    listener_group_end(&run->listeners[LISTENERS_FOR_APIS]);
    plan_free(&run->sandbox.plan);
}

static bool admit(struct run *run)
{
    struct run_result *result = run->result;
    const char *tenant = run->request->tenant;
    run->revocations = revocations_open(run->request->state_dir, &result->reason);
    if (!run->revocations)
        return false;
    if (!revocations_bar(run->revocations, tenant, result_run_started_us(result->run)))
        return true;
    result->outcome = OUTCOME_REFUSED;
    return error_set(&result->reason,
                     "tenant %s is blocked; `rowfence revoke --unblock` lifts that", tenant);
}

void run_command(const struct run_request *request, struct run_result *result)
{
    struct run run = {.request = request, .result = result, .began_us = clock_steady_us()};
    run.audit = audit_open(request->state_dir, request->audit, "runner", &result->reason);
    if (!run.audit)
        return;
    audit_await_budget(run.audit, request->tenant); /* while a signal still ends the process */
    take_over_signals(&run.passed_signals);
    if (admit(&run))
        run_admitted(&run);
    result->wall_us = clock_steady_us() - run.began_us;
    record_end(&run);
    revocations_close(run.revocations);
    audit_close(run.audit);
}
