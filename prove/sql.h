/* The few libpq calls that prove makes for its own purposes. */
#pragma once

#include <libpq-fe.h>

#include "common/arena.h"
#include "common/error.h"

/* Makes values print so that any server reads them back unchanged. */
#define PORTABLE_TEXT_SQL \
    "SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3;"

void sql_clear(PGresult **result);
void sql_close(PGconn **connection);
#define AUTO_RESULT CLEANUP(sql_clear)
#define AUTO_CONNECTION CLEANUP(sql_close)

/* `database`, unless NULL, replaces the URL's. `purpose` names the connection in the error. */
MUST_CHECK PGconn *sql_connect(const char *url, const char *database, const char *purpose,
                               struct error *error);
/* Connects to a Unix socket in `folder`, wherever the environment would send libpq. */
MUST_CHECK PGconn *sql_connect_local(const char *folder, const char *user, const char *database,
                                     const char *purpose, struct error *error);

MUST_CHECK PRINTF_LIKE(3, 4) PGresult *sql_query(PGconn *connection, struct error *error,
                                                 const char *format, ...);
MUST_CHECK PRINTF_LIKE(3, 4) bool sql_execute(PGconn *connection, struct error *error,
                                              const char *format, ...);
/* For what may fail without harm. */
PRINTF_LIKE(2, 3) bool sql_try(PGconn *connection, const char *format, ...);

/* Sets the error from a failed result, or from the connection when there is none. */
bool sql_fail(PGconn *connection, const PGresult *result, struct error *error);

/* NULL for SQL's NULL. */
const char *sql_value(struct arena *arena, const PGresult *result, int row, int column);
bool sql_flag(const PGresult *result, int row, int column);
int64_t sql_number(const PGresult *result, int row, int column);
NEVER_NULL const char *sql_quoted(struct arena *arena, const char *text);
