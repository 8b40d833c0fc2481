#include "proxy/worker/sandbox_listeners.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proxy/worker/accept.h"
#include "proxy/worker/admit.h"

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
    if (handoff->listener_count && handoff->tenant[0] &&
        revocations_bar(sandbox->worker->revocations, handoff->tenant, handoff->started_us))
        end_because(sandbox, SQLSTATE_BAD_LOGIN, "the tenant's access has been revoked");
    else
        acceptors_resume(&sandbox->acceptors);
}

static void on_accepted(void *context, const struct peer *peer)
{
    struct sandbox_listeners *sandbox = context;
    if (sandbox->handoff.tenant[0])
        admit_open(sandbox->worker, peer, &sandbox->handoff, &sandbox->clients);
    else
        admit_open(sandbox->worker, peer, NULL, NULL);
}

static void on_readable(evutil_socket_t connection, short what, void *context)
{
    (void)what;
    struct sandbox_listeners *sandbox = context;
    struct error error;
    if (sandbox->handoff.listener_count) {
        end_because(sandbox, SQLSTATE_SHUTDOWN, "the sandbox's run has ended");
    } else if (!handoff_receive(connection, &sandbox->handoff, &error) ||
               (sandbox->handoff.tenant[0] && !tenant_is_valid(sandbox->handoff.tenant, &error))) {
        end_because(sandbox, SQLSTATE_PROTOCOL, error.message);
    } else {
        for (size_t i = 0; i < sandbox->handoff.listener_count; i++)
            acceptor_add(&sandbox->acceptors, sandbox->worker->base, sandbox->handoff.listeners[i],
                         on_accepted, sandbox);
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
