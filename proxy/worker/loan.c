/* Serves the listeners that a runner bound inside its sandbox. See common/handoff.h. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/worker/internal.h"

static bool has_begun(const struct loan *loan)
{
    return loan->handoff.listener_count > 0;
}

void loan_withdraw(struct loan *loan, const struct refusal *reason)
{
    AUTO_FREE char *line = xasprintf("%s\n", reason->message);
    (void)!send(loan->connection, line, strlen(line), MSG_NOSIGNAL);
    CHAIN_EACH(client, &loan->clients, struct client, in_loan) {
        client_end(client, reason);
        chain_remove(&client->in_loan);
        client->loan = NULL;
    }
    acceptors_free(&loan->acceptors);
    for (size_t i = 0; i < loan->handoff.listener_count; i++)
        close(loan->handoff.listeners[i]);
    if (loan->readable)
        event_free(loan->readable);
    close(loan->connection);
    chain_remove(&loan->link);
    free(loan);
}

static void end_because(struct loan *loan, const char *sqlstate, const char *message)
{
    struct refusal reason;
    refusal_set(&reason, sqlstate, "run", "%s", message);
    loan_withdraw(loan, &reason);
}

void loan_check(struct loan *loan)
{
    const struct handoff *handoff = &loan->handoff;
    if (has_begun(loan) &&
        revocations_bar(loan->worker->revocations, handoff->tenant, handoff->started_us))
        end_because(loan, SQLSTATE_BAD_LOGIN, "the tenant's access has been revoked");
    else
        acceptors_resume(&loan->acceptors);
}

static void on_readable(evutil_socket_t connection, short what, void *context)
{
    (void)what;
    struct loan *loan = context;
    struct error error;
    if (has_begun(loan)) {
        end_because(loan, SQLSTATE_SHUTDOWN, "the sandbox's run has ended");
    } else if (!handoff_receive(connection, &loan->handoff, &error) ||
               !tenant_is_valid(loan->handoff.tenant, &error)) {
        end_because(loan, SQLSTATE_PROTOCOL, error.message);
    } else {
        for (size_t i = 0; i < loan->handoff.listener_count; i++)
            acceptor_add(loan->worker, loan->handoff.listeners[i], ACCEPTS_CLIENTS, loan);
        worker_refresh_credentials(loan->worker);
        loan_check(loan);
    }
}

void loan_open(struct worker *worker, int connection)
{
    struct loan *loan = xmalloc(sizeof *loan);
    *loan = (struct loan){.worker = worker, .connection = connection};
    chain_append(&worker->loans, &loan->link);
    loan->readable = event_new(worker->base, connection, EV_READ | EV_PERSIST, on_readable, loan);
    if (!loan->readable || event_add(loan->readable, NULL) != 0)
        end_because(loan, SQLSTATE_TOO_MANY_CONNECTIONS, "the proxy has no room for a sandbox");
}

struct claims *loan_claims(const struct loan *loan)
{
    const struct handoff *handoff = &loan->handoff;
    struct lent_claims {
        struct claims claims;
        const char *tenants[1];
        char tenant[sizeof handoff->tenant];
    } *all = xcalloc(1, sizeof *all);
    memcpy(all->tenant, handoff->tenant, sizeof all->tenant);
    all->tenants[0] = all->tenant;
    all->claims = (struct claims){.issued_us = handoff->started_us,
                                  .expires_us = INT64_MAX,
                                  .may_write = handoff->may_write,
                                  .tenant_count = 1,
                                  .tenants = all->tenants};
    snprintf(all->claims.run, sizeof all->claims.run, "%s", handoff->run);
    return &all->claims;
}
