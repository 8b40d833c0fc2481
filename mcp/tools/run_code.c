#include "mcp/tools/run_code.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/json.h"
#include "common/file.h"
#include "common/spawn.h"
#include "mcp/database.h"
#include "mcp/tools/excerpt.h"
#include "runner/diagnose.h"
#include "runner/path.h"

enum {
    STDOUT_BYTES = MCP_MAX_RESULT_BYTES * 2 / 3,
    STDERR_BYTES = MCP_MAX_RESULT_BYTES / 3,
    MAX_BLOCKED = 10,
};

/* The code comes on standard input, since other users of the host can read arguments. */
static const struct language {
    const char *name;
    const char *command[4];
} languages[] = {
    {"python", {"python3", "-u", "-"}},
    {"node", {"node", "-"}},
    /* Read whole, or a command that reads its input would swallow the rest of the script. */
    {"shell", {"bash", "-c", "IFS= read -r -d '' script; eval \"$script\""}},
};

static bool is_on_path(const char *program)
{
    AUTO_ARENA struct arena arena = {0};
    const char *path = getenv("PATH");
    const char *rest = arena_printf(&arena, "%s:/usr/local/bin:/usr/bin:/bin", path ? path : "");
    for (const char *folder; (folder = path_next(&arena, &rest));) {
        if (folder[0] == '/' && access(path_join(&arena, folder, program), X_OK) == 0)
            return true;
    }
    return false;
}

/* In a child, as a run will be: with cgroup v2 it matters that this process shares its cgroup. */
static bool can_start_sandbox(const struct runner_options *sandbox)
{
    pid_t child = fork();
    if (child == 0) {
        /* The streams belong to the client. */
        int nothing = open("/dev/null", O_RDWR);
        dup2(nothing, STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        struct diagnosis diagnosis;
        runner_diagnose(sandbox, &diagnosis);
        for (size_t i = 0; i < diagnosis.count; i++) {
            const struct host_finding *finding = &diagnosis.findings[i];
            if (!finding->stops_runs)
                continue;
            fprintf(stderr, "rowfence: run_code is not offered: %s\n%s\n", finding->problem.message,
                    finding->remedy);
            _exit(EXIT_FAILURE);
        }
        _exit(EXIT_SUCCESS);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

unsigned run_code_find_languages(const struct runner_options *sandbox)
{
    unsigned found = 0;
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        found |= (unsigned)is_on_path(languages[i].command[0]) << i;
    return can_start_sandbox(sandbox) ? found : 0;
}

json_t *run_code_name_languages(unsigned found)
{
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        if (found >> i & 1)
            json_array_append_new(names, json_string(languages[i].name));
    }
    return names;
}

struct code_run {
    struct call *call;
    LIST_OF(const char *) words;
    struct excerpt streams[2]; /* standard output and error */
    json_t *report;            /* what `run --result` wrote */
    struct error stopped;      /* why the run was cut short, or "" */
};

static void add_word(struct code_run *run, const char *word)
{
    LIST_ADD(&run->call->arena, run->words, word);
}

/* Values are joined to their options, so that none can pass for an option itself. */
static bool make_command(struct code_run *run, const struct language *language, struct error *error)
{
    struct call *call = run->call;
    struct arena *arena = &call->arena;
    const struct mcp_options *options = call->server->options;
    AUTO_FREE char *program = file_find_program("rowfence", error);
    if (!program)
        return false;
    add_word(run, arena_strdup(arena, program));
    add_word(run, "run");
    add_word(run, arena_printf(arena, "--config=%s", options->config_path));
    add_word(run, "--result=/proc/self/fd/3");
    add_word(run, arena_printf(arena, "--tenant=%s", call->rights.tenant));
    const char *name;
    const char *value;
    for (size_t i = 0; database_claim(call, i, &name, &value); i++) {
        if (strchr(name, '='))
            return error_set(error, "a claim with = in its name cannot be given to a sandbox");
        add_word(run, arena_printf(arena, "--claim=%s=%s", name, value));
    }
    if (call->rights.may_write)
        add_word(run, "--write");
    if (!options->runs_reach_apis && !options->runs_keep_files)
        add_word(run, "--database-only");
    if (options->sandbox->allow_weak_limits)
        add_word(run, "--allow-weak-limits");
    add_word(run, "--");
    for (size_t i = 0; i < COUNT_OF(language->command); i++)
        add_word(run, language->command[i]);
    return true;
}

/* As call_wait(), with the session in `watched[0]`. The proxy speaks there only to end it. */
static bool wait_while_entitled(struct code_run *run, struct pollfd *watched, size_t count)
{
    watched[0] = (struct pollfd){.fd = PQsocket(run->call->database), .events = POLLIN};
    return call_wait(run->call, watched, count, &run->stopped) &&
           (!watched[0].revents || PQconsumeInput(run->call->database) ||
            error_set(&run->stopped,
                      "the token has expired or been revoked, or the proxy has stopped"));
}

static void collect(struct code_run *run, pid_t runner, int output, int errors)
{
    struct pollfd watched[] = {
        {0}, {.fd = output, .events = POLLIN}, {.fd = errors, .events = POLLIN}};
    struct pollfd *streams = watched + 1;
    /* A private proxy or gateway of the run's shares its standard error, and ends before it. */
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (run->stopped.message[0])
            poll(streams, COUNT_OF(run->streams), -1);
        else if (!wait_while_entitled(run, watched, COUNT_OF(watched)))
            kill(runner, SIGALRM); /* after SIGTERM, the code could go on for three seconds */
        for (size_t i = 0; i < COUNT_OF(run->streams); i++) {
            if (!streams[i].revents)
                continue;
            char bytes[64 * 1024];
            ssize_t got = read(streams[i].fd, bytes, sizeof bytes);
            if (got > 0)
                excerpt_add(&run->streams[i], bytes, (size_t)got);
            else
                streams[i].fd = -1;
        }
    }
}

static bool execute(struct code_run *run, const char *code, struct error *error)
{
    AUTO_CLOSE int input = memfd_create("code", MFD_CLOEXEC);
    AUTO_CLOSE int report = memfd_create("result", MFD_CLOEXEC);
    int ends[2];
    if (input < 0 || report < 0 || !file_write_all(input, code, strlen(code)) ||
        lseek(input, 0, SEEK_SET) != 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot prepare the run");
    AUTO_CLOSE int errors = ends[0];
    AUTO_CLOSE int output = -1;
    const struct spawn spawn = {run->words.items, .input = &input, .errors = &ends[1],
                                .extra = &report,
                                .environment = run->call->server->options->environment};
    pid_t runner = spawn_with_output(&spawn, &output, error);
    close(ends[1]);
    if (runner < 0)
        return false;
    collect(run, runner, output, errors);
    waitpid(runner, NULL, 0);
    run->report = json_loadfd(report, 0, NULL);
    const char *outcome = json_string_value(json_object_get(run->report, "outcome"));
    return (outcome && strcmp(outcome, "setup_failed") != 0) ||
           error_set(error, "%s", buf_text(&run->streams[1].head));
}

static void add_blocked(struct buf *out, const json_t *blocked)
{
    if (!json_array_size(blocked))
        return;
    buf_add_text(out, ",\"blocked\":[");
    for (size_t i = 0; i < json_array_size(blocked) && i < MAX_BLOCKED; i++) {
        const json_t *attempt = json_array_get(blocked, i);
        const json_t *address = json_object_get(attempt, "address");
        const json_t *target = address ? address : json_object_get(attempt, "name");
        json_next_item(out);
        json_add_string(out, json_string_value(target), json_string_length(target));
    }
    buf_add_byte(out, ']');
}

/* Returns whether the code ended by itself, with status 0. */
static bool add_answer(struct buf *out, const struct code_run *run)
{
    const json_t *report = run->report;
    const json_t *exit_code = json_object_get(report, "exit_code");
    const json_t *signal = json_object_get(report, "signal");
    bool was_stopped = run->stopped.message[0] && !json_is_integer(exit_code);
    buf_add_byte(out, '{');
    json_member_text(out, "outcome",
                     was_stopped ? "aborted"
                                 : json_string_value(json_object_get(report, "outcome")));
    if (json_is_integer(exit_code))
        json_member_integer(out, "exit_code", json_integer_value(exit_code));
    if (json_is_integer(signal) && !was_stopped)
        json_member_integer(out, "signal", json_integer_value(signal));
    json_member_text(out, "error",
                     was_stopped ? run->stopped.message
                                 : json_string_value(json_object_get(report, "error")));
    json_add_key(out, "stdout");
    bool is_cut = excerpt_add_json(out, &run->streams[0], STDOUT_BYTES);
    json_add_key(out, "stderr");
    is_cut |= excerpt_add_json(out, &run->streams[1], STDERR_BYTES);
    json_member_flag(out, "truncated", is_cut);
    add_blocked(out, json_object_get(report, "blocked"));
    json_member_text(out, "run", json_string_value(json_object_get(report, "run")));
    buf_add_byte(out, '}');
    return json_is_integer(exit_code) && json_integer_value(exit_code) == 0;
}

static bool run_in_turn(struct code_run *run, const struct language *language, const char *code,
                        struct tool_result *result)
{
    const struct call *call = run->call;
    struct slots *slots = call->server->run_slots;
    while (!slots_take(slots, call->rights.tenant)) {
        if (!wait_while_entitled(run, &(struct pollfd){0}, 1))
            return tool_fail(result, "The code did not start: %s", run->stopped.message);
    }
    struct error error;
    bool ran = make_command(run, language, &error) && execute(run, code, &error);
    slots_give_back(slots, call->rights.tenant);
    if (ran)
        return add_answer(&result->structured, run);
    if (run->stopped.message[0])
        return tool_fail(result, "The code did not start: %s", run->stopped.message);
    /* The reason can name the host's files. */
    fprintf(stderr, "rowfence: run_code: %s\n", error.message);
    return tool_fail(result, "The sandbox could not start. The server's log says why.");
}

bool run_code(struct call *call, const json_t *arguments, struct tool_result *result)
{
    const char *name = json_string_value(json_object_get(arguments, "language"));
    const char *code = json_string_value(json_object_get(arguments, "code"));
    for (size_t i = 0; i < COUNT_OF(languages); i++) {
        if (!(call->server->languages >> i & 1) || strcmp(name, languages[i].name) != 0)
            continue;
        struct code_run run = {.call = call};
        bool succeeded = run_in_turn(&run, &languages[i], code, result);
        json_decref(run.report);
        excerpt_free(&run.streams[0]);
        excerpt_free(&run.streams[1]);
        return succeeded;
    }
    json_auto_t *names = run_code_name_languages(call->server->languages);
    AUTO_FREE char *list = json_dumps(names, 0);
    return tool_fail(result, "The argument \"language\" must be one of %s.", list);
}
