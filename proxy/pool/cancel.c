/*
 * Guarantees that a cancel never reaches another client's statement: a connection returns to the
 * pool only when the server is known to have acted on every request for it.
 *
 * Before version 17 libpq sends a CancelRequest in the clear, with a key that lets whoever reads it
 * cancel the statements of all tenants on that connection. It does not show us the key either. So
 * the cancel for a connection with TLS is a call of pg_cancel_backend() over another such one.
 */
#include "proxy/pool/cancel.h"

#include <stdio.h>
#include <stdlib.h>

#include "loader/database.h"

enum {
    PATIENCE_US = 3 * 1000 * 1000
};

struct cancel {
    struct task task;
    struct link link;
    struct cancels *cancels;
    struct server *server; /* NULL once it has been given up */
    int64_t sent_us;

    /* The thread has only these, which outlast the server. */
    PGcancel *request;
    const char *upstream;
    const struct host *host;
    char *address;
    int process;
    bool landed;
};

static void send_request(struct task *task)
{
    struct cancel *cancel = (struct cancel *)task;
    char ignored[256];
    cancel->landed = cancel->request && PQcancel(cancel->request, ignored, sizeof ignored);
}

static void call_function(struct task *task)
{
    struct cancel *cancel = (struct cancel *)task;
    AUTO_DATABASE PGconn *connection =
        host_connect(cancel->host, cancel->address, cancel->upstream,
                     (struct connection_wishes){.application_name = "rowfence cancel"});
    if (PQstatus(connection) != CONNECTION_OK)
        return;
    /* The process may be gone, which is worth no warning. */
    AUTO_FREE char *sql =
        xasprintf("SET client_min_messages = error; SELECT pg_catalog.pg_cancel_backend(%d)",
                  cancel->process);
    struct error ignored;
    AUTO_RESULT PGresult *result = database_query(connection, sql, &ignored);
    cancel->landed = result;
}

static void settle(struct cancel *cancel, bool landed)
{
    struct server *server = cancel->server;
    cancel->server = NULL;
    chain_remove(&cancel->link);
    server->backend.cancels_in_flight--;
    /* One that seemed to fail may yet arrive, and must not find another client there. */
    server->backend.spoiled = server->backend.spoiled || !landed;
    cancel->cancels->done(server);
}

static void on_sent(struct task *task)
{
    AUTO_FREE struct cancel *cancel = (struct cancel *)task;
    if (cancel->server)
        settle(cancel, cancel->landed);
    PQfreeCancel(cancel->request);
    free(cancel->address);
}

void cancels_send(struct cancels *cancels, struct server *server, int64_t now_us)
{
    bool has_tls = server->channel.tls;
    struct cancel *cancel = xmalloc(sizeof *cancel);
    *cancel = (struct cancel){
        .task = {.work = has_tls ? call_function : send_request, .done = on_sent},
        .cancels = cancels,
        .server = server,
        .sent_us = now_us,
        .request = has_tls ? NULL : PQgetCancel(server->connection),
        .upstream = server->upstream,
        .host = server->host,
        .address = xstrdup(PQhostaddr(server->connection)),
        .process = PQbackendPID(server->connection),
    };
    server->backend.cancels_in_flight++;
    chain_append(&cancels->in_flight, &cancel->link);
    thread_pool_send(cancels->threads, &cancel->task);
}

void cancels_give_up_overdue(struct cancels *cancels, int64_t now_us)
{
    CHAIN_EACH(cancel, &cancels->in_flight, struct cancel, link) {
        if (now_us - cancel->sent_us < PATIENCE_US)
            return;
        cancel->server->cancel_hung = true;
        settle(cancel, false);
        if (thread_pool_recall(cancels->threads, &cancel->task))
            on_sent(&cancel->task);
    }
}
