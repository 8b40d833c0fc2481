#include "proxy/rewriters/process.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/cursor.h"
#include "proxy/rewriters/protocol.h"

enum {
    READ_BYTES = 64 * 1024,
    KEPT_BUFFER_BYTES = 256 * 1024,
    LEAST_WAIT_MS = 1000,
    MOST_WAITS = 30,
};

struct rewriter_process {
    pid_t pid;
    int socket;
    struct event *readable;
    struct event *writable;
    struct event *deadline;
    struct buf out;
    const struct buf *lent; /* sent after `out` */
    size_t sent;
    struct buf in;
    bool owes_reply;
    clockid_t processor_clock;
    int64_t used_ms;  /* on that clock, when last read */
    int64_t limit_ms; /* likewise, for the question in hand */
    int waits;
    process_callback *callback;
    void (*gone)(void *context); /* set once it is stopped */
    void *context;
};

static int arrange_descriptors(posix_spawn_file_actions_t *actions, int program, int socket)
{
    return posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO) ||
           posix_spawn_file_actions_adddup2(actions, program, REWRITER_PROGRAM_DESCRIPTOR) ||
           posix_spawn_file_actions_addclosefrom_np(actions, REWRITER_PROGRAM_DESCRIPTOR + 1) ||
#ifndef ROWFENCE_SANITIZED /* a sanitizer reports on standard error */
           posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
#endif
           posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
}

/* Returns 0 or an error number. Its own session keeps it from the terminal and from Ctrl-C. */
static int spawn(pid_t *pid, int program, int socket)
{
    static char name[] = REWRITER_PROGRAM;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", REWRITER_PROGRAM_DESCRIPTOR);
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int failure = arrange_descriptors(&actions, program, socket)
                      ? ENOMEM
                      : posix_spawn(pid, path, &actions, &attributes, (char *[]){name, NULL},
                                    (char *[]){NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void empty_buffer(struct buf *buffer)
{
    if (buffer->capacity > KEPT_BUFFER_BYTES)
        buf_free(buffer);
    buf_truncate(buffer, 0);
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct rewriter_process *process = context;
    const struct buf *out = process->out.length || !process->lent ? &process->out : process->lent;
    ssize_t sent = send(socket, out->data + process->sent, out->length - process->sent,
                        MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return; /* the reading side, or else the deadline, reports it */
    process->sent += sent > 0 ? (size_t)sent : 0;
    if (process->sent == out->length) {
        process->sent = 0;
        process->lent = out == process->lent ? NULL : process->lent;
        empty_buffer(&process->out);
    }
    if (process->out.length || process->lent)
        event_add(process->writable, NULL);
}

static void take_input(struct rewriter_process *process)
{
    struct cursor cursor = cursor_over(process->in.data, process->in.length);
    uint32_t length = cursor_u32(&cursor);
    bool is_early = !process->owes_reply || process->out.length > 0 || process->lent;
    if (is_early || length > REPLY_MAX_BYTES || (!cursor.failed && cursor.left > length)) {
        process->callback(PROCESS_DIED, NULL, 0, process->context);
    } else if (!cursor.failed && cursor.left == length) {
        process->owes_reply = false;
        event_del(process->deadline);
        process->callback(PROCESS_REPLIED, cursor.next, length, process->context);
        empty_buffer(&process->in);
    }
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct rewriter_process *process = context;
    ssize_t got = recv(socket, buf_reserve(&process->in, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (process->gone) {
        /* The kernel closes a process's socket only after it has freed its memory. */
        if (got <= 0)
            process->gone(process->context);
    } else if (got <= 0) {
        process->callback(PROCESS_DIED, NULL, 0, process->context);
    } else {
        buf_commit(&process->in, (size_t)got);
        take_input(process);
    }
}

/* Returns whether the process has run since the last call. */
static bool read_processor_clock(struct rewriter_process *process)
{
    struct timespec used;
    int64_t before_ms = process->used_ms;
    if (clock_gettime(process->processor_clock, &used) == 0)
        process->used_ms = (int64_t)used.tv_sec * 1000 + used.tv_nsec / 1000000;
    return process->used_ms > before_ms;
}

static void wait_out_budget(struct rewriter_process *process)
{
    int64_t left_ms = process->limit_ms - process->used_ms;
    int64_t wait_ms = left_ms > LEAST_WAIT_MS ? left_ms : LEAST_WAIT_MS;
    event_add(process->deadline, &(struct timeval){wait_ms / 1000, wait_ms % 1000 * 1000});
}

/* The budget is processor time, so that a busy host does not refuse what an idle one accepts. */
static void on_deadline(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    (void)what;
    struct rewriter_process *process = context;
    if (read_processor_clock(process) && process->used_ms < process->limit_ms &&
        ++process->waits < MOST_WAITS)
        wait_out_budget(process);
    else
        process->callback(PROCESS_STALLED, NULL, 0, process->context);
}

struct rewriter_process *rewriter_process_start(int program, struct event_base *base,
                                                process_callback *callback, void *context,
                                                struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        error_errno(error, "cannot make its socket");
        return NULL;
    }
    pid_t pid = -1;
    int failure = spawn(&pid, program, ends[1]);
    close(ends[1]);
    if (failure) {
        close(ends[0]);
        error_set(error, "%s", strerror(failure));
        return NULL;
    }

    struct rewriter_process *process = xmalloc(sizeof *process);
    *process = (struct rewriter_process){
        .pid = pid,
        .socket = ends[0],
        .readable = event_new(base, ends[0], EV_READ | EV_PERSIST, on_readable, process),
        .writable = event_new(base, ends[0], EV_WRITE, on_writable, process),
        .deadline = evtimer_new(base, on_deadline, process),
        .callback = callback,
        .context = context,
    };
    if (!process->readable || !process->writable || !process->deadline)
        abort();
    errno = clock_getcpuclockid(pid, &process->processor_clock);
    if (errno == 0 && event_add(process->readable, NULL) == 0)
        return process;
    error_errno(error, "cannot watch it");
    rewriter_process_free(process);
    return NULL;
}

static void send_question(struct rewriter_process *process, int64_t budget_ms)
{
    process->sent = 0;
    process->owes_reply = true;
    read_processor_clock(process);
    process->limit_ms = process->used_ms + budget_ms;
    process->waits = 0;
    wait_out_budget(process);
    on_writable(process->socket, EV_WRITE, process);
}

void rewriter_process_ask(struct rewriter_process *process, const struct buf *question,
                          int64_t budget_ms)
{
    buf_add_u32(&process->out, (uint32_t)question->length);
    buf_add(&process->out, question->data, question->length);
    send_question(process, budget_ms);
}

void rewriter_process_give_rules(struct rewriter_process *process, const struct buf *rules,
                                 int64_t budget_ms)
{
    buf_add_u32(&process->out, (uint32_t)rules->length);
    process->lent = rules;
    send_question(process, budget_ms);
}

void rewriter_process_stop(struct rewriter_process *process, void (*gone)(void *context))
{
    kill(process->pid, SIGKILL);
    event_del(process->writable);
    event_del(process->deadline);
    process->gone = gone;
}

void rewriter_process_free(struct rewriter_process *process)
{
    kill(process->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    event_free(process->readable);
    event_free(process->writable);
    event_free(process->deadline);
    close(process->socket);
    buf_free(&process->out);
    buf_free(&process->in);
    free(process);
}
