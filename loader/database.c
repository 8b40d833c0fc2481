#include "loader/database.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "loader/hosts.h"

static const char session_setup[] =
    "SET search_path = pg_catalog; SET default_transaction_read_only = on; SET jit = off;"
    "SET standard_conforming_strings = on; SET statement_timeout = '60s';"
    /* Defaults and views are read back as text, which any session must understand alike. */
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3";

enum {
    SLOWEST_ANSWER_US = 70 * 1000 * 1000
};

/* libpq's messages span lines. */
static bool fail_with(struct error *error, const char *doing, const char *message)
{
    AUTO_BUF struct buf line = {0};
    while (*message) {
        size_t length = strcspn(message, "\n");
        buf_printf(&line, "%s%.*s", line.length ? " " : "", (int)length, message);
        message += length + strspn(message + length, "\n\t ");
    }
    return error_set(error, "%s: %s", doing, buf_text(&line));
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/* 0 when there is no answer. */
static long server_process(PGconn *connection, int interrupt)
{
    struct error ignored;
    AUTO_RESULT PGresult *result =
        database_ask(connection, "SELECT pg_catalog.pg_backend_pid()", interrupt, NULL, &ignored);
    return PQntuples(result) == 1 ? strtol(PQgetvalue(result, 0, 0), NULL, 10) : 0;
}

/*
 * Such a pool either changes our process between statements, or lends it to the next client too.
 * The test sets nothing: even `SET default_transaction_read_only = on` would stay on a connection
 * that the application then gets.
 */
static bool is_transaction_pooler(PGconn *connection, const char *upstream)
{
    /* A pooler makes up the process id that it gives at login. */
    long own = server_process(connection, -1);
    if (!own || own == PQbackendPID(connection))
        return false;
    long again = server_process(connection, -1);
    if (again && again != own)
        return true;

    /* A full pool in session mode would keep the second client waiting. */
    AUTO_DATABASE PGconn *second =
        hosts_connect(upstream, (struct connection_wishes){.application_name = "rowfence catalog"});
    AUTO_CLOSE int patience = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    timerfd_settime(patience, 0, &(struct itimerspec){.it_value.tv_sec = 2}, NULL);
    return server_process(second, patience) == own;
}

static bool set_up(PGconn *connection, const char *upstream, struct error *error)
{
    if (PQstatus(connection) != CONNECTION_OK && PQconnectionNeedsPassword(connection))
        return error_set(error,
                         "the upstream server wants a password; put it in PGPASSWORD or ~/.pgpass");
    if (PQstatus(connection) != CONNECTION_OK)
        return fail_with(error, "cannot connect to the upstream server",
                         PQerrorMessage(connection));
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    if (is_transaction_pooler(connection, upstream))
        return error_set(error, POOLER_PROBLEM "; " POOLER_REMEDY);
    AUTO_RESULT PGresult *result = database_query(connection, session_setup, error);
    return result != NULL;
}

PGconn *database_connect(const char *upstream, struct error *error)
{
    PQconninfoOption *parsed = PQconninfoParse(upstream, NULL);
    if (!parsed) {
        error_set(error, "libpq cannot read the upstream address; write "
                         "postgresql://USER@HOST:PORT/DATABASE, with special characters as %%XX");
        return NULL;
    }
    PQconninfoFree(parsed);

    PGconn *connection =
        hosts_connect(upstream, (struct connection_wishes){.application_name = "rowfence catalog"});
    if (set_up(connection, upstream, error))
        return connection;
    PQfinish(connection);
    return NULL;
}

void database_close_at(PGconn **connection)
{
    PQfinish(*connection);
    *connection = NULL;
}

void database_clear_at(PGresult **result)
{
    PQclear(*result);
}

static bool fail_query(PGconn *connection, const PGresult *result, struct error *error)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    return fail_with(error, "cannot read the database",
                     message ? message : PQerrorMessage(connection));
}

/* The connection's own parameters, as an upstream string. */
static void add_conninfo(PGconn *connection, struct buf *out)
{
    PQconninfoOption *options = PQconninfo(connection);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->val)
            continue;
        buf_printf(out, "%s='", option->keyword);
        for (const char *at = option->val; *at; at++)
            buf_printf(out, "%s%c", strchr("'\\", *at) ? "\\" : "", *at);
        buf_add_text(out, "' ");
    }
    PQconninfoFree(options);
}

static bool server_is_hung(PGconn *connection)
{
    AUTO_BUF struct buf upstream = {0};
    add_conninfo(connection, &upstream);
    return host_is_hung(host_of(connection), PQhostaddr(connection), buf_text(&upstream));
}

static bool await_result(PGconn *connection, int interrupt, struct error *error)
{
    for (int64_t heard_us = clock_steady_us(); PQisBusy(connection);) {
        struct pollfd watched[] = {{PQsocket(connection), POLLIN, 0}, {interrupt, POLLIN, 0}};
        int ready = poll(watched, COUNT_OF(watched), HOST_SILENCE_US / 1000);
        if (ready < 0 && errno == EINTR)
            continue;
        if (watched[0].revents)
            heard_us = clock_steady_us();
        if (ready < 0 || watched[1].revents || clock_steady_us() - heard_us > SLOWEST_ANSWER_US ||
            (ready == 0 && server_is_hung(connection)))
            return error_set(error, "the upstream server does not answer");
        if (!PQconsumeInput(connection))
            return fail_query(connection, NULL, error);
    }
    host_of(connection)->heard_us = clock_steady_us();
    return true;
}

/* As PQexec() does, it gives the last result, but it does not wait for a hung server. */
PGresult *database_ask(PGconn *connection, const char *sql, int interrupt, bool *met_lock,
                       struct error *error)
{
    PGresult *result = NULL;
    for (bool sent = PQsendQuery(connection, sql); sent;) {
        if (!await_result(connection, interrupt, error)) {
            PQclear(result);
            return NULL;
        }
        PGresult *next = PQgetResult(connection);
        if (!next)
            break;
        PQclear(result);
        result = next;
    }
    if (PQresultStatus(result) == PGRES_TUPLES_OK || PQresultStatus(result) == PGRES_COMMAND_OK)
        return result;
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (met_lock)
        *met_lock = sqlstate && strcmp(sqlstate, "55P03") == 0;
    fail_query(connection, result, error);
    PQclear(result);
    return NULL;
}

PGresult *database_query(PGconn *connection, const char *sql, struct error *error)
{
    return database_ask(connection, sql, -1, NULL, error);
}

bool database_value(PGconn *connection, const char *sql, int interrupt, struct buf *out,
                    struct error *error)
{
    AUTO_RESULT PGresult *result = database_ask(connection, sql, interrupt, NULL, error);
    if (result && PQntuples(result) != 1)
        return error_set(error, "cannot read the database: a query gave no single value");
    if (result)
        buf_add_text(out, PQgetvalue(result, 0, 0));
    return result;
}
