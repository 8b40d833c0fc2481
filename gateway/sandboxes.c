#include "gateway/sandboxes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/chain.h"
#include "common/file.h"
#include "common/handoff.h"
#include "common/thread.h"
#include "gateway/call.h"
#include "state/claims.h"
#include "state/revocations.h"

struct served_sandbox {
    struct link link;
    struct sandboxes *sandboxes;
    struct event *runner; /* NULL once it is no longer served */
    struct handoff handoff;
    struct event *listeners[HANDOFF_MAX_LISTENERS];
    struct caller *caller; /* NULL until the handoff has arrived */
};

/* A thread with one connection. As its last act it writes its address to `finished`. */
struct connection_thread {
    struct served_sandbox *sandbox;
    pthread_t id;
    int socket;
};

struct sandboxes {
    struct event_base *base;
    struct service *service;
    struct revocations *revocations;
    struct chain all;
    int finished[2];
    struct event *on_finished;
};

static void set_accepting(struct served_sandbox *sandbox, bool accepting)
{
    for (size_t i = 0; i < sandbox->handoff.listener_count; i++) {
        if (!sandbox->listeners[i])
            continue;
        if (accepting && sandbox->caller->connections < CALLER_MAX_CONNECTIONS)
            event_add(sandbox->listeners[i], NULL);
        else
            event_del(sandbox->listeners[i]);
    }
}

static void free_if_settled(struct served_sandbox *sandbox)
{
    if (sandbox->runner || (sandbox->caller && sandbox->caller->connections > 0))
        return;
    chain_remove(&sandbox->link);
    caller_free(sandbox->caller);
    free(sandbox);
}

/* Tells the runner why, unless that is NULL. May free the sandbox. */
static void stop_serving(struct served_sandbox *sandbox, const char *why)
{
    if (!sandbox->runner)
        return;
    if (sandbox->caller)
        caller_end(sandbox->caller);
    while (sandbox->handoff.listener_count > 0) {
        size_t last = --sandbox->handoff.listener_count;
        if (sandbox->listeners[last])
            event_free(sandbox->listeners[last]);
        close(sandbox->handoff.listeners[last]);
    }
    int connection = event_get_fd(sandbox->runner);
    if (why) {
        AUTO_FREE char *line = xasprintf("%s\n", why);
        send(connection, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    event_free(sandbox->runner);
    sandbox->runner = NULL;
    close(connection);
    free_if_settled(sandbox);
}

static void *serve_connection(void *context)
{
    struct connection_thread *task = context;
    struct sandboxes *sandboxes = task->sandbox->sandboxes;
    call_serve_connection(sandboxes->service, task->sandbox->caller, task->socket);
    if (!file_write_all(sandboxes->finished[1], &task, sizeof task))
        abort();
    return NULL;
}

static void on_finished(evutil_socket_t finished, short events, void *context)
{
    (void)events, (void)context;
    struct connection_thread *task = NULL;
    if (read(finished, &task, sizeof task) != sizeof task)
        return;
    struct served_sandbox *sandbox = task->sandbox;
    pthread_join(task->id, NULL);
    free(task);
    sandbox->caller->connections--;
    set_accepting(sandbox, true);
    free_if_settled(sandbox);
}

static void on_connection(evutil_socket_t listener, short events, void *context)
{
    (void)events;
    struct served_sandbox *sandbox = context;
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        set_accepting(sandbox, errno == EAGAIN || errno == ECONNABORTED);
        return;
    }
    struct connection_thread *task = xmalloc(sizeof *task);
    *task = (struct connection_thread){.sandbox = sandbox, .socket = socket};
    sandbox->caller->connections++;
    struct error ignored; /* sandboxes_review() takes up accepting again */
    bool started = thread_start(&task->id, "call", serve_connection, task, &ignored);
    if (!started) {
        sandbox->caller->connections--;
        close(socket);
        free(task);
    }
    set_accepting(sandbox, started);
}

static bool check_revocation(const struct served_sandbox *sandbox, struct error *error)
{
    const struct handoff *handoff = &sandbox->handoff;
    return !revocations_bar(sandbox->sandboxes->revocations, handoff->tenant,
                            handoff->started_us) ||
           error_set(error, "this tenant's access has been revoked");
}

static bool start_serving(struct served_sandbox *sandbox, int connection, struct error *error)
{
    struct handoff *handoff = &sandbox->handoff;
    revocations_refresh(sandbox->sandboxes->revocations);
    if (!handoff_receive(connection, handoff, error) || !tenant_is_valid(handoff->tenant, error) ||
        !check_revocation(sandbox, error))
        return false;
    const char *subject = claim_list_get(handoff_claims(handoff), CLAIM_SUBJECT);
    sandbox->caller = caller_new(handoff->tenant, handoff->run, subject, error);
    if (!sandbox->caller)
        return false;
    for (size_t i = 0; i < handoff->listener_count; i++) {
        sandbox->listeners[i] = event_new(sandbox->sandboxes->base, handoff->listeners[i],
                                          EV_READ | EV_PERSIST, on_connection, sandbox);
        if (!sandbox->listeners[i] || evutil_make_socket_nonblocking(handoff->listeners[i]) != 0)
            return error_errno(error, "the API gateway cannot watch the sandbox's listeners");
    }
    set_accepting(sandbox, true);
    return true;
}

/* A runner sends one message. Whatever follows it, its closing above all, ends the service. */
static void on_runner(evutil_socket_t connection, short events, void *context)
{
    (void)events;
    struct served_sandbox *sandbox = context;
    struct error error;
    if (sandbox->caller)
        stop_serving(sandbox, NULL);
    else if (!start_serving(sandbox, connection, &error))
        stop_serving(sandbox, error.message);
}

void sandboxes_add(struct sandboxes *sandboxes, int connection)
{
    struct served_sandbox *sandbox = xcalloc(1, sizeof *sandbox);
    sandbox->sandboxes = sandboxes;
    sandbox->runner =
        event_new(sandboxes->base, connection, EV_READ | EV_PERSIST, on_runner, sandbox);
    if (!sandbox->runner) {
        close(connection);
        free(sandbox);
        return;
    }
    chain_append(&sandboxes->all, &sandbox->link);
    if (event_add(sandbox->runner, NULL) != 0)
        stop_serving(sandbox, "the API gateway cannot take another run");
}

void sandboxes_review(struct sandboxes *sandboxes)
{
    revocations_refresh(sandboxes->revocations);
    CHAIN_EACH(sandbox, &sandboxes->all, struct served_sandbox, link)
    {
        struct error error;
        if (!sandbox->caller)
            continue;
        if (check_revocation(sandbox, &error))
            set_accepting(sandbox, true);
        else
            stop_serving(sandbox, error.message);
    }
}

void sandboxes_end_all(struct sandboxes *sandboxes, const char *why)
{
    CHAIN_EACH(sandbox, &sandboxes->all, struct served_sandbox, link)
    {
        stop_serving(sandbox, why);
    }
}

bool sandboxes_are_settled(const struct sandboxes *sandboxes)
{
    return sandboxes->all.count == 0;
}

static bool watch_threads(struct sandboxes *sandboxes, struct error *error)
{
    if (pipe2(sandboxes->finished, O_CLOEXEC) == 0)
        sandboxes->on_finished = event_new(sandboxes->base, sandboxes->finished[0],
                                           EV_READ | EV_PERSIST, on_finished, NULL);
    return (sandboxes->on_finished && event_add(sandboxes->on_finished, NULL) == 0) ||
           error_errno(error, "cannot make a pipe");
}

struct sandboxes *sandboxes_open(struct event_base *base, struct service *service,
                                 struct error *error)
{
    struct sandboxes *sandboxes = xmalloc(sizeof *sandboxes);
    *sandboxes = (struct sandboxes){.base = base, .service = service, .finished = {-1, -1}};
    sandboxes->revocations = revocations_open(service->state_dir, error);
    if (sandboxes->revocations && watch_threads(sandboxes, error))
        return sandboxes;
    sandboxes_close(sandboxes);
    return NULL;
}

void sandboxes_close(struct sandboxes *sandboxes)
{
    if (!sandboxes)
        return;
    if (sandboxes->on_finished)
        event_free(sandboxes->on_finished);
    revocations_close(sandboxes->revocations);
    close_at(&sandboxes->finished[0]);
    close_at(&sandboxes->finished[1]);
    free(sandboxes);
}
