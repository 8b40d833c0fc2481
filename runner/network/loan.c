#include "runner/network/loan.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 8
};

static const struct {
    const char *name;
    const char *shared_socket;
    bool (*start)(struct service *service, const struct run_request *request,
                  const char *socket_name, struct error *error);
} borrowers[LOAN_KINDS] = {
    [LOAN_DATABASE] = {"proxy", HANDOFF_PROXY_SOCKET, service_start_proxy},
    [LOAN_APIS] = {"gateway", HANDOFF_GATEWAY_SOCKET, service_start_gateway},
};

void loan_init(struct loan *loan, enum loan_kind kind, const struct run_request *request,
               const char *run)
{
    *loan = (struct loan){
        .kind = kind,
        .request = request,
        .handoff = {.may_write = request->may_write, .started_us = result_run_started_us(run)},
        .service = SERVICE_NONE,
        .connection = -1,
    };
    snprintf(loan->handoff.tenant, sizeof loan->handoff.tenant, "%s", request->tenant);
    snprintf(loan->handoff.run, sizeof loan->handoff.run, "%s", run);
    snprintf(loan->private_socket, sizeof loan->private_socket, "%s-%s.sock", borrowers[kind].name,
             run);
}

bool loan_start_service(struct loan *loan, struct error *error)
{
    return borrowers[loan->kind].start(&loan->service, loan->request, loan->private_socket, error);
}

void loan_take_listeners(struct loan *loan, const int *listeners, size_t count)
{
    memcpy(loan->handoff.listeners, listeners, count * sizeof *listeners);
    loan->handoff.listener_count = count;
}

size_t loan_watch(const struct loan *loan, struct pollfd *watched)
{
    int awaited = loan->connection >= 0 ? loan->connection : loan->service.report;
    if (awaited >= 0) {
        watched[0] = (struct pollfd){.fd = awaited, .events = POLLIN};
        return 1;
    }
    for (size_t i = 0; i < loan->handoff.listener_count; i++)
        watched[i] = (struct pollfd){.fd = loan->handoff.listeners[i], .events = POLLIN};
    return loan->handoff.listener_count;
}

static void hang_up(struct loan *loan)
{
    close_at(&loan->connection);
    loan->connection = -1;
}

static bool lend(struct loan *loan, const char *socket_name, struct error *error)
{
    loan->connection = handoff_connect(loan->request->state_dir, socket_name, error);
    if (loan->connection >= 0 && !handoff_send(loan->connection, &loan->handoff, error))
        hang_up(loan);
    return loan->connection >= 0;
}

static bool find_borrower(struct loan *loan, struct error *error)
{
    bool is_remote = loan->kind == LOAN_DATABASE && loan->request->options->remote.host;
    if (!is_remote && lend(loan, borrowers[loan->kind].shared_socket, error))
        return true;
    if (!loan->service.process && !loan_start_service(loan, error))
        return false;
    return loan->service.report >= 0 || lend(loan, loan->private_socket, error);
}

/* The borrower has ended the loan. Returns whether to look for another. */
static bool take_back(struct loan *loan, struct error *error)
{
    char line[sizeof error->message] = "";
    recv(loan->connection, line, sizeof line - 1, MSG_DONTWAIT);
    line[strcspn(line, "\n")] = '\0';
    hang_up(loan);
    return ++loan->attempts < MAX_ATTEMPTS ||
           error_set(error, "%s", line[0] ? line : "it keeps ending");
}

static bool step(struct loan *loan, struct error *error)
{
    if (loan->connection >= 0)
        return take_back(loan, error);
    if (loan->service.report < 0)
        return find_borrower(loan, error);
    if (!service_read_report(&loan->service))
        return error_set(error, "it did not start");
    return lend(loan, loan->private_socket, error);
}

void loan_advance(struct loan *loan)
{
    struct error error;
    if (step(loan, &error))
        return;
    fprintf(stderr, "rowfence: the sandbox cannot use the %s: %s\n", borrowers[loan->kind].name,
            error.message);
    loan_end(loan);
}

void loan_end(struct loan *loan)
{
    hang_up(loan);
    while (loan->handoff.listener_count > 0)
        close(loan->handoff.listeners[--loan->handoff.listener_count]);
    if (loan->service.process) {
        AUTO_FREE char *path = xasprintf("%s/%s", loan->request->state_dir, loan->private_socket);
        unlink(path); /* in case it has to be killed */
    }
    service_stop(&loan->service);
}
