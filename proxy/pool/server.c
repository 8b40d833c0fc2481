#include "proxy/pool/server.h"

#include <libpq-fe.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/clock.h"

/*
 * Ours come last, so they win. RESET ALL returns to them, so until a session's own settings are
 * back, no name can resolve in a schema that the rewriter did not search.
 */
static char *startup_options(const char *upstream)
{
    const char *own = getenv("PGOPTIONS");
    PQconninfoOption *parsed = PQconninfoParse(upstream, NULL);
    for (const PQconninfoOption *option = parsed; option && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "options") == 0)
            own = option->val;
    }
    /* pgvector then goes on until enough rows pass the filter. The URL's own options may differ. */
    char *options =
        xasprintf("-c hnsw.iterative_scan=strict_order -c ivfflat.iterative_scan=relaxed_order "
                  "%s -c standard_conforming_strings=on -c search_path=pg_catalog",
                  own ? own : "");
    PQconninfoFree(parsed);
    return options;
}

void server_connect(struct task *connecting)
{
    struct server *server = (struct server *)connecting;
    AUTO_FREE char *options = startup_options(server->upstream);
    PGconn *connection = hosts_connect(
        server->upstream, (struct connection_wishes){"rowfence", options, .is_raw = true});
    if (PQstatus(connection) == CONNECTION_OK) {
        server->connection = connection;
        server->host = host_of(connection);
        server->connected_us = clock_steady_us();
        return;
    }
    const char *message = PQerrorMessage(connection);
    error_set(&server->failure, "%.*s", (int)strcspn(message, "\n"), message);
    PQfinish(connection);
}

void server_adopt(struct server *server, struct event_base *base, void (*wake)(void *server))
{
    static const char *const reported[] = {
        "application_name",
        "client_encoding",
        "DateStyle",
        "default_transaction_read_only",
        "in_hot_standby",
        "integer_datetimes",
        "IntervalStyle",
        "is_superuser",
        "scram_iterations",
        "search_path",
        "server_encoding",
        "server_version",
        "session_authorization",
        "standard_conforming_strings",
        "TimeZone",
    };
    PGconn *connection = server->connection;
    channel_open(&server->channel, base, PQsocket(connection), wake, server);
    server->channel.tls = PQsslStruct(connection, "OpenSSL");
    if (server->channel.tls)
        SSL_set_mode(server->channel.tls,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    server->backend.stream = &server->channel.stream;
    for (size_t i = 0; i < COUNT_OF(reported); i++) {
        const char *value = PQparameterStatus(connection, reported[i]);
        if (value)
            backend_set_parameter(&server->backend, reported[i], value);
    }
}

bool server_is_cut_off(const struct server *server)
{
    struct tcp_info tcp = {0};
    return getsockopt(server->channel.socket, IPPROTO_TCP, TCP_INFO, &tcp,
                      &(socklen_t){sizeof tcp}) == 0 &&
           tcp.tcpi_retransmits && tcp.tcpi_last_ack_recv > HOST_UNACKNOWLEDGED_MS;
}

void server_hang_up(struct server *server)
{
    struct stream *stream = &server->channel.stream;
    buf_truncate(&stream->out, 0);
    stream->sent = 0;
    shutdown(server->channel.socket, SHUT_WR);
}

void server_free(struct server *server)
{
    if (server->backend.stream)
        channel_release(&server->channel);
    backend_free(&server->backend);
    PQfinish(server->connection);
    free(server);
}
