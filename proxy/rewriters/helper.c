#include "proxy/rewriters/helper.h"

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

struct helper {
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
    helper_callback *callback;
    void (*gone)(void *context); /* set once it is stopped */
    void *context;
};

static int arrange_descriptors(posix_spawn_file_actions_t *actions, int program, int socket)
{
    return posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO) ||
           posix_spawn_file_actions_adddup2(actions, program, HELPER_PROGRAM_DESCRIPTOR) ||
           posix_spawn_file_actions_addclosefrom_np(actions, HELPER_PROGRAM_DESCRIPTOR + 1) ||
#ifndef ROWFENCE_SANITIZED /* a sanitizer reports on standard error */
           posix_spawn_file_actions_addopen(actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
#endif
           posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
}

/* Returns 0 or an error number. Its own session keeps it from the terminal and from Ctrl-C. */
static int spawn(pid_t *pid, int program, int socket)
{
    static char name[] = HELPER_PROGRAM;
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", HELPER_PROGRAM_DESCRIPTOR);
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
    struct helper *helper = context;
    const struct buf *out = helper->out.length || !helper->lent ? &helper->out : helper->lent;
    ssize_t sent = send(socket, out->data + helper->sent, out->length - helper->sent,
                        MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return; /* the reading side, or else the deadline, reports it */
    helper->sent += sent > 0 ? (size_t)sent : 0;
    if (helper->sent == out->length) {
        helper->sent = 0;
        helper->lent = out == helper->lent ? NULL : helper->lent;
        empty_buffer(&helper->out);
    }
    if (helper->out.length || helper->lent)
        event_add(helper->writable, NULL);
}

static void take_input(struct helper *helper)
{
    struct cursor cursor = cursor_over(helper->in.data, helper->in.length);
    uint32_t length = cursor_u32(&cursor);
    bool is_early = !helper->owes_reply || helper->out.length > 0 || helper->lent;
    if (is_early || length > REPLY_MAX_BYTES || (!cursor.failed && cursor.left > length)) {
        helper->callback(HELPER_DIED, NULL, 0, helper->context);
    } else if (!cursor.failed && cursor.left == length) {
        helper->owes_reply = false;
        event_del(helper->deadline);
        helper->callback(HELPER_REPLIED, cursor.next, length, helper->context);
        empty_buffer(&helper->in);
    }
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    (void)what;
    struct helper *helper = context;
    ssize_t got = recv(socket, buf_reserve(&helper->in, READ_BYTES), READ_BYTES, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (helper->gone) {
        /* The kernel closes a process's socket only after it has freed its memory. */
        if (got <= 0)
            helper->gone(helper->context);
    } else if (got <= 0) {
        helper->callback(HELPER_DIED, NULL, 0, helper->context);
    } else {
        buf_commit(&helper->in, (size_t)got);
        take_input(helper);
    }
}

/* Returns whether the helper has run since the last call. */
static bool read_processor_clock(struct helper *helper)
{
    struct timespec used;
    int64_t before_ms = helper->used_ms;
    if (clock_gettime(helper->processor_clock, &used) == 0)
        helper->used_ms = (int64_t)used.tv_sec * 1000 + used.tv_nsec / 1000000;
    return helper->used_ms > before_ms;
}

static void wait_out_budget(struct helper *helper)
{
    int64_t left_ms = helper->limit_ms - helper->used_ms;
    int64_t wait_ms = left_ms > LEAST_WAIT_MS ? left_ms : LEAST_WAIT_MS;
    event_add(helper->deadline, &(struct timeval){wait_ms / 1000, wait_ms % 1000 * 1000});
}

/* The budget is processor time, so that a busy host does not refuse what an idle one accepts. */
static void on_deadline(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    (void)what;
    struct helper *helper = context;
    if (read_processor_clock(helper) && helper->used_ms < helper->limit_ms &&
        ++helper->waits < MOST_WAITS)
        wait_out_budget(helper);
    else
        helper->callback(HELPER_STALLED, NULL, 0, helper->context);
}

struct helper *helper_start(int program, struct event_base *base, helper_callback *callback,
                            void *context, struct error *error)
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

    struct helper *helper = xmalloc(sizeof *helper);
    *helper = (struct helper){
        .pid = pid,
        .socket = ends[0],
        .readable = event_new(base, ends[0], EV_READ | EV_PERSIST, on_readable, helper),
        .writable = event_new(base, ends[0], EV_WRITE, on_writable, helper),
        .deadline = evtimer_new(base, on_deadline, helper),
        .callback = callback,
        .context = context,
    };
    if (!helper->readable || !helper->writable || !helper->deadline)
        abort();
    errno = clock_getcpuclockid(pid, &helper->processor_clock);
    if (errno == 0 && event_add(helper->readable, NULL) == 0)
        return helper;
    error_errno(error, "cannot watch it");
    helper_free(helper);
    return NULL;
}

static void send_question(struct helper *helper, int64_t budget_ms)
{
    helper->sent = 0;
    helper->owes_reply = true;
    read_processor_clock(helper);
    helper->limit_ms = helper->used_ms + budget_ms;
    helper->waits = 0;
    wait_out_budget(helper);
    on_writable(helper->socket, EV_WRITE, helper);
}

void helper_ask(struct helper *helper, const struct buf *question, int64_t budget_ms)
{
    buf_add_u32(&helper->out, (uint32_t)question->length);
    buf_add(&helper->out, question->data, question->length);
    send_question(helper, budget_ms);
}

void helper_give_rules(struct helper *helper, const struct buf *rules, int64_t budget_ms)
{
    buf_add_u32(&helper->out, (uint32_t)rules->length);
    helper->lent = rules;
    send_question(helper, budget_ms);
}

void helper_stop(struct helper *helper, void (*gone)(void *context))
{
    kill(helper->pid, SIGKILL);
    event_del(helper->writable);
    event_del(helper->deadline);
    helper->gone = gone;
}

void helper_free(struct helper *helper)
{
    kill(helper->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    event_free(helper->readable);
    event_free(helper->writable);
    event_free(helper->deadline);
    close(helper->socket);
    buf_free(&helper->out);
    buf_free(&helper->in);
    free(helper);
}
