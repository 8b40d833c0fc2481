#include "prove/sql.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/quote.h"

void sql_clear(PGresult **result)
{
    PQclear(*result);
    *result = NULL;
}

void sql_close(PGconn **connection)
{
    PQfinish(*connection);
    *connection = NULL;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

static int first_line_length(const char *text)
{
    return (int)strcspn(text, "\n");
}

static PGconn *finish_connecting(PGconn *connection, const char *purpose, struct error *error)
{
    if (PQstatus(connection) == CONNECTION_OK) {
        PQsetNoticeProcessor(connection, ignore_notice, NULL);
        return connection;
    }
    const char *message = PQerrorMessage(connection);
    error_set(error, "cannot connect to %s: %.*s", purpose, first_line_length(message), message);
    PQfinish(connection);
    return NULL;
}

PGconn *sql_connect(const char *url, const char *database, const char *purpose, struct error *error)
{
    const char *keys[] = {"connect_timeout", "fallback_application_name", "dbname",
                          "dbname",          "client_encoding",           NULL};
    const char *values[] = {"30", "rowfence prove", url, database, "UTF8", NULL};
    return finish_connecting(PQconnectdbParams(keys, values, true), purpose, error);
}

PGconn *sql_connect_local(const char *folder, const char *user, const char *database,
                          const char *purpose, struct error *error)
{
    /* PGHOSTADDR, for one, outranks `host`, and no parameter can unset it. */
    static char *no_variables[] = {NULL};
    char **variables = environ;
    environ = no_variables;
    const char *keys[] = {"host", "port", "user", "dbname", "client_encoding", NULL};
    const char *values[] = {folder, "5432", user, database, "UTF8", NULL};
    PGconn *connection = PQconnectdbParams(keys, values, false);
    environ = variables;
    return finish_connecting(connection, purpose, error);
}

bool sql_fail(PGconn *connection, const PGresult *result, struct error *error)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!message)
        message = PQerrorMessage(connection);
    return error_set(error, "%.*s", first_line_length(message), message);
}

PRINTF_LIKE(3, 0)
static PGresult *run(PGconn *connection, struct error *error, const char *format, va_list arguments)
{
    AUTO_BUF struct buf sql = {0};
    buf_vprintf(&sql, format, arguments);
    PGresult *result = PQexec(connection, buf_text(&sql));
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE) {
        sql_fail(connection, result, error);
        sql_clear(&result);
    }
    return result;
}

PGresult *sql_query(PGconn *connection, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    PGresult *result = run(connection, error, format, arguments);
    va_end(arguments);
    return result;
}

bool sql_execute(PGconn *connection, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_RESULT PGresult *result = run(connection, error, format, arguments);
    va_end(arguments);
    return result != NULL;
}

bool sql_try(PGconn *connection, const char *format, ...)
{
    struct error ignored;
    va_list arguments;
    va_start(arguments, format);
    AUTO_RESULT PGresult *result = run(connection, &ignored, format, arguments);
    va_end(arguments);
    return result != NULL;
}

const char *sql_value(struct arena *arena, const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column))
        return NULL;
    return arena_strdup(arena, PQgetvalue(result, row, column));
}

bool sql_flag(const PGresult *result, int row, int column)
{
    return PQgetvalue(result, row, column)[0] == 't';
}

int64_t sql_number(const PGresult *result, int row, int column)
{
    return strtoll(PQgetvalue(result, row, column), NULL, 10);
}

const char *sql_quoted(struct arena *arena, const char *text)
{
    if (!text)
        return "NULL";
    AUTO_BUF struct buf literal = {0};
    quote_literal(&literal, text);
    return arena_strdup(arena, buf_text(&literal));
}
