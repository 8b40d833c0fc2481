#include "gateway/loans.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/chain.h"
#include "common/file.h"
#include "common/handoff.h"
#include "common/thread.h"
#include "gateway/call.h"
#include "state/revocations.h"

struct loan {
    struct link link;
    struct loans *loans;
    struct event *runner; /* NULL once the loan has ended */
    struct handoff handoff;
    struct event *listeners[HANDOFF_MAX_LISTENERS];
    struct caller *caller; /* NULL until the handoff has arrived */
};

/* A thread with one connection. As its last act it writes its address to `finished`. */
struct visit {
    struct loan *loan;
    pthread_t thread;
    int socket;
};

struct loans {
    struct event_base *base;
    struct service *service;
    struct revocations *revocations;
    struct chain all;
    int finished[2];
    struct event *on_finished;
};

static void set_accepting(struct loan *loan, bool accepting)
{
    for (size_t i = 0; i < loan->handoff.listener_count; i++) {
        if (!loan->listeners[i])
            continue;
        if (accepting && loan->caller->connections < CALLER_MAX_CONNECTIONS)
            event_add(loan->listeners[i], NULL);
        else
            event_del(loan->listeners[i]);
    }
}

static void free_if_settled(struct loan *loan)
{
    if (loan->runner || (loan->caller && loan->caller->connections > 0))
        return;
    chain_remove(&loan->link);
    caller_free(loan->caller);
    free(loan);
}

/* Tells the runner why, unless that is NULL. May free the loan. */
static void end_loan(struct loan *loan, const char *why)
{
    if (!loan->runner)
        return;
    if (loan->caller)
        caller_end(loan->caller);
    while (loan->handoff.listener_count > 0) {
        size_t last = --loan->handoff.listener_count;
        if (loan->listeners[last])
            event_free(loan->listeners[last]);
        close(loan->handoff.listeners[last]);
    }
    int connection = event_get_fd(loan->runner);
    if (why) {
        AUTO_FREE char *line = xasprintf("%s\n", why);
        send(connection, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    event_free(loan->runner);
    loan->runner = NULL;
    close(connection);
    free_if_settled(loan);
}

static void *serve_visit(void *context)
{
    struct visit *visit = context;
    struct loans *loans = visit->loan->loans;
    call_serve_connection(loans->service, visit->loan->caller, visit->socket);
    if (!file_write_all(loans->finished[1], &visit, sizeof visit))
        abort();
    return NULL;
}

static void on_finished(evutil_socket_t finished, short events, void *context)
{
    (void)events, (void)context;
    struct visit *visit = NULL;
    if (read(finished, &visit, sizeof visit) != sizeof visit)
        return;
    struct loan *loan = visit->loan;
    pthread_join(visit->thread, NULL);
    free(visit);
    loan->caller->connections--;
    set_accepting(loan, true);
    free_if_settled(loan);
}

static void on_connection(evutil_socket_t listener, short events, void *context)
{
    (void)events;
    struct loan *loan = context;
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        set_accepting(loan, errno == EAGAIN || errno == ECONNABORTED);
        return;
    }
    struct visit *visit = xmalloc(sizeof *visit);
    *visit = (struct visit){.loan = loan, .socket = socket};
    loan->caller->connections++;
    struct error ignored; /* loans_review() takes up accepting again */
    bool started = thread_start(&visit->thread, "call", serve_visit, visit, &ignored);
    if (!started) {
        loan->caller->connections--;
        close(socket);
        free(visit);
    }
    set_accepting(loan, started);
}

static bool check_revocation(const struct loan *loan, struct error *error)
{
    const struct handoff *handoff = &loan->handoff;
    return !revocations_bar(loan->loans->revocations, handoff->tenant, handoff->started_us) ||
           error_set(error, "this tenant's access has been revoked");
}

static bool begin_loan(struct loan *loan, int connection, struct error *error)
{
    struct handoff *handoff = &loan->handoff;
    revocations_refresh(loan->loans->revocations);
    if (!handoff_receive(connection, handoff, error) || !check_revocation(loan, error))
        return false;
    loan->caller = caller_new(handoff->tenant, handoff->run, error);
    if (!loan->caller)
        return false;
    for (size_t i = 0; i < handoff->listener_count; i++) {
        loan->listeners[i] = event_new(loan->loans->base, handoff->listeners[i],
                                       EV_READ | EV_PERSIST, on_connection, loan);
        if (!loan->listeners[i] || evutil_make_socket_nonblocking(handoff->listeners[i]) != 0)
            return error_errno(error, "the API gateway cannot watch the sandbox's listeners");
    }
    set_accepting(loan, true);
    return true;
}

/* A runner sends one message. Whatever follows it, its closing above all, ends the loan. */
static void on_runner(evutil_socket_t connection, short events, void *context)
{
    (void)events;
    struct loan *loan = context;
    struct error error;
    if (loan->caller)
        end_loan(loan, NULL);
    else if (!begin_loan(loan, connection, &error))
        end_loan(loan, error.message);
}

void loans_add(struct loans *loans, int connection)
{
    struct loan *loan = xcalloc(1, sizeof *loan);
    loan->loans = loans;
    loan->runner = event_new(loans->base, connection, EV_READ | EV_PERSIST, on_runner, loan);
    if (!loan->runner) {
        close(connection);
        free(loan);
        return;
    }
    chain_append(&loans->all, &loan->link);
    if (event_add(loan->runner, NULL) != 0)
        end_loan(loan, "the API gateway cannot take another run");
}

void loans_review(struct loans *loans)
{
    revocations_refresh(loans->revocations);
    CHAIN_EACH(loan, &loans->all, struct loan, link)
    {
        struct error error;
        if (!loan->caller)
            continue;
        if (check_revocation(loan, &error))
            set_accepting(loan, true);
        else
            end_loan(loan, error.message);
    }
}

void loans_end_all(struct loans *loans, const char *why)
{
    CHAIN_EACH(loan, &loans->all, struct loan, link)
    {
        end_loan(loan, why);
    }
}

bool loans_are_settled(const struct loans *loans)
{
    return loans->all.count == 0;
}

static bool watch_threads(struct loans *loans, struct error *error)
{
    if (pipe2(loans->finished, O_CLOEXEC) == 0)
        loans->on_finished =
            event_new(loans->base, loans->finished[0], EV_READ | EV_PERSIST, on_finished, NULL);
    return (loans->on_finished && event_add(loans->on_finished, NULL) == 0) ||
           error_errno(error, "cannot make a pipe");
}

struct loans *loans_open(struct event_base *base, struct service *service, struct error *error)
{
    struct loans *loans = xmalloc(sizeof *loans);
    *loans = (struct loans){.base = base, .service = service, .finished = {-1, -1}};
    loans->revocations = revocations_open(service->state_dir, error);
    if (loans->revocations && watch_threads(loans, error))
        return loans;
    loans_close(loans);
    return NULL;
}

void loans_close(struct loans *loans)
{
    if (!loans)
        return;
    if (loans->on_finished)
        event_free(loans->on_finished);
    revocations_close(loans->revocations);
    close_at(&loans->finished[0]);
    close_at(&loans->finished[1]);
    free(loans);
}
