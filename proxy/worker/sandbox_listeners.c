/* Serves the listeners that a runner bound inside its sandbox. See common/handoff.h. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/worker/internal.h"

static bool has_begun(const struct sandbox_listeners *sandbox)
{
    return sandbox->handoff.listener_count > 0;
}

void sandbox_listeners_withdraw(struct sandbox_listeners *sandbox, const struct refusal *reason)
{
    AUTO_FREE char *line = xasprintf("%s\n", reason->message);
    (void)!send(sandbox->connection, line, strlen(line), MSG_NOSIGNAL);
    CHAIN_EACH(client, &sandbox->clients, struct client, in_sandbox) {
        client_end(client, reason);
        chain_remove(&client->in_sandbox);
        client->sandbox = NULL;
    }
    acceptors_free(&sandbox->acceptors);
    for (size_t i = 0; i < sandbox->handoff.listener_count; i++)
        close(sandbox->handoff.listeners[i]);
    if (sandbox->readable)
        event_free(sandbox->readable);
    close(sandbox->connection);
    chain_remove(&sandbox->link);
    free(sandbox);
}

static void end_because(struct sandbox_listeners *sandbox, const char *sqlstate,
                        const char *message)
{
    struct refusal reason;
    refusal_set(&reason, sqlstate, "run", "%s", message);
    sandbox_listeners_withdraw(sandbox, &reason);
}

void sandbox_listeners_check(struct sandbox_listeners *sandbox)
{
    const struct handoff *handoff = &sandbox->handoff;
    if (has_begun(sandbox) &&
        revocations_bar(sandbox->worker->revocations, handoff->tenant, handoff->started_us))
        end_because(sandbox, SQLSTATE_BAD_LOGIN, "the tenant's access has been revoked");
    else
        acceptors_resume(&sandbox->acceptors);
}

static void on_readable(evutil_socket_t connection, short what, void *context)
{
    (void)what;
    struct sandbox_listeners *sandbox = context;
    struct error error;
    if (has_begun(sandbox)) {
        end_because(sandbox, SQLSTATE_SHUTDOWN, "the sandbox's run has ended");
    } else if (!handoff_receive(connection, &sandbox->handoff, &error) ||
               !tenant_is_valid(sandbox->handoff.tenant, &error)) {
        end_because(sandbox, SQLSTATE_PROTOCOL, error.message);
    } else {
        for (size_t i = 0; i < sandbox->handoff.listener_count; i++)
            acceptor_add(sandbox->worker, sandbox->handoff.listeners[i], ACCEPTS_CLIENTS, sandbox);
        worker_refresh_credentials(sandbox->worker);
        sandbox_listeners_check(sandbox);
    }
}

void sandbox_listeners_open(struct worker *worker, int connection)
{
    struct sandbox_listeners *sandbox = xmalloc(sizeof *sandbox);
    *sandbox = (struct sandbox_listeners){.worker = worker, .connection = connection};
    chain_append(&worker->sandboxes, &sandbox->link);
    sandbox->readable =
        event_new(worker->base, connection, EV_READ | EV_PERSIST, on_readable, sandbox);
    if (!sandbox->readable || event_add(sandbox->readable, NULL) != 0)
        end_because(sandbox, SQLSTATE_TOO_MANY_CONNECTIONS, "the proxy has no room for a sandbox");
}

struct claims *sandbox_listeners_claims(const struct sandbox_listeners *sandbox)
{
    const struct handoff *handoff = &sandbox->handoff;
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
