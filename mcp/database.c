#include "mcp/database.h"

#include <string.h>

#include "common/clock.h"
#include "state/mcp_login.h"

enum {
    LOGIN_PATIENCE_US = 60 * 1000 * 1000,
    MAX_FIELD_BYTES = 2000, /* an error can quote a whole value */
};

static void ignore_notice(void *context, const PGresult *notice)
{
    (void)context, (void)notice;
}

/* libpq gives a failed login's SQLSTATE only inside its message: "FATAL:  28P01: words". */
static enum call_status explain_failed_login(const PGconn *connection, struct error *error)
{
    static const char mark[] = "FATAL:  ";
    const char *message = PQerrorMessage(connection);
    const char *sqlstate = strstr(message, mark);
    if (!sqlstate || strlen(sqlstate += strlen(mark)) < strlen("00000: ")) {
        fprintf(stderr, "rowfence: cannot reach the proxy: %s", message);
        error_set(error, "the proxy cannot be reached");
        return CALL_UNAVAILABLE;
    }
    const char *words = sqlstate + strlen("00000: ");
    error_set(error, "%.*s", (int)strcspn(words, "\n"), words);
    if (strncmp(sqlstate, "53300", 5) == 0)
        return CALL_TOO_MANY;
    /* A bearer that is not UTF-8, or is too long, fails before it is judged. */
    bool is_refused = strncmp(sqlstate, "28", 2) == 0 || strncmp(sqlstate, "22", 2) == 0 ||
                      strncmp(sqlstate, "08P01", 5) == 0;
    return is_refused ? CALL_UNAUTHORIZED : CALL_UNAVAILABLE;
}

static enum call_status log_in(struct call *call, struct error *error)
{
    int64_t give_up_us = clock_steady_us() + LOGIN_PATIENCE_US;
    PostgresPollingStatusType state = PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_OK) {
        if (PQstatus(call->database) == CONNECTION_BAD)
            return explain_failed_login(call->database, error);
        struct pollfd socket = {.fd = PQsocket(call->database),
                                .events = state == PGRES_POLLING_READING ? POLLIN : POLLOUT};
        if (!call_wait(call, &socket, 1, error))
            return CALL_UNAVAILABLE;
        if (socket.revents) {
            state = PQconnectPoll(call->database);
            continue;
        }
        /* If the proxy has just ended, the connection waits in the socket's queue for the next. */
        if (!proxy_link_ensure(call->server->link, error))
            return CALL_UNAVAILABLE;
        if (clock_steady_us() > give_up_us) {
            error_set(error, "the proxy does not answer");
            return CALL_UNAVAILABLE;
        }
    }
    return CALL_ANSWERED;
}

static bool read_rights(struct call *call, struct error *error)
{
    const char *tenant = PQparameterStatus(call->database, MCP_LOGIN_TENANT);
    const char *several = PQparameterStatus(call->database, MCP_LOGIN_SEVERAL);
    const char *write = PQparameterStatus(call->database, MCP_LOGIN_WRITE);
    if (!tenant || !several || !write)
        return error_set(error, "the proxy is older than this server; restart it");
    call->rights = (struct rights){arena_strdup(&call->arena, tenant), strcmp(several, "off") != 0,
                                   strcmp(write, "on") == 0};
    return true;
}

enum call_status database_open(struct call *call, struct error *error)
{
    struct proxy_link *link = call->server->link;
    if (!proxy_link_ensure(link, error))
        return CALL_UNAVAILABLE;
    call->database = proxy_link_dial(link, call->credential.user, call->credential.password);
    PQsetErrorVerbosity(call->database, PQERRORS_VERBOSE);
    PQsetNoticeReceiver(call->database, ignore_notice, NULL); /* they would go to standard error */
    enum call_status status = log_in(call, error);
    return status != CALL_ANSWERED || read_rights(call, error) ? status : CALL_UNAVAILABLE;
}

void database_close(struct call *call)
{
    PQfinish(call->database);
    call->database = NULL;
}

bool database_claim(const struct call *call, size_t number, const char **name, const char **value)
{
    char key[64];
    snprintf(key, sizeof key, MCP_LOGIN_NAME, number);
    *name = PQparameterStatus(call->database, key);
    snprintf(key, sizeof key, MCP_LOGIN_VALUE, number);
    *value = PQparameterStatus(call->database, key);
    return *name && *value;
}

void database_clear(PGresult **result)
{
    PQclear(*result);
    *result = NULL;
}

static void add_field(struct buf *text, const char *label, const PGresult *result, int field)
{
    const char *value = PQresultErrorField(result, field);
    if (value)
        buf_printf(text, "%s%.*s%s", label, MAX_FIELD_BYTES, value,
                   strlen(value) > MAX_FIELD_BYTES ? "..." : "");
}

static void explain_error(const PGresult *result, struct buf *text)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) {
        buf_add_text(text, "the connection to the database was lost");
        return;
    }
    buf_printf(text, "ERROR %s", sqlstate);
    add_field(text, ": ", result, PG_DIAG_MESSAGE_PRIMARY);
    add_field(text, "\nAt character ", result, PG_DIAG_STATEMENT_POSITION);
    add_field(text, "\nDETAIL: ", result, PG_DIAG_MESSAGE_DETAIL);
    /* A refusal has its hint in its message too. */
    const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);
    if (hint && !strstr(buf_text(text), hint))
        add_field(text, "\nHINT: ", result, PG_DIAG_MESSAGE_HINT);
    if (strcmp(sqlstate, "42P01") == 0)
        buf_add_text(text, "\nlist_tables gives the tables that you can use.");
    if (strcmp(sqlstate, "42703") == 0)
        buf_add_text(text, "\ndescribe_table gives a table's columns.");
}

static bool await_result(struct call *call, struct buf *failure)
{
    while (PQisBusy(call->database)) {
        struct error error;
        struct pollfd socket = {.fd = PQsocket(call->database), .events = POLLIN};
        if (!call_wait(call, &socket, 1, &error)) {
            buf_add_text(failure, error.message);
            return false;
        }
        if (!PQconsumeInput(call->database))
            break;
    }
    return true;
}

bool database_next(struct call *call, PGresult **result, struct buf *failure)
{
    database_clear(result);
    if (!await_result(call, failure))
        return false;
    *result = PQgetResult(call->database);
    ExecStatusType status = PQresultStatus(*result);
    if (status == PGRES_SINGLE_TUPLE)
        return true;
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
        explain_error(*result, failure);
        return false;
    }
    /* An error can still follow, before the server is ready again. */
    if (!await_result(call, failure))
        return false;
    AUTO_RESULT PGresult *late = PQgetResult(call->database);
    if (late)
        explain_error(late, failure);
    return !late;
}

PGresult *database_finish(struct call *call, int sent, struct buf *failure)
{
    PGresult *result = NULL;
    if (sent && database_next(call, &result, failure))
        return result;
    PQclear(result);
    if (!sent)
        explain_error(NULL, failure);
    return NULL;
}

PGresult *database_run(struct call *call, const char *sql, int count, const char *const *params,
                       struct buf *failure)
{
    int sent = PQsendQueryParams(call->database, sql, count, NULL, params, NULL, NULL, 0);
    return database_finish(call, sent, failure);
}
