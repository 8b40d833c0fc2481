/* A call's connection to the proxy. Every wait ends when the call is cancelled or out of time. */
#pragma once

#include "mcp/call.h"

/* Fills in the call's rights, and returns CALL_ANSWERED; or else why it cannot be served. */
MUST_CHECK enum call_status database_open(struct call *call, struct error *error);
/* The proxy then stops whatever still runs, and rolls it back. */
void database_close(struct call *call);

/* The credential's named claims, by number. False after the last. */
bool database_claim(const struct call *call, size_t number, const char **name, const char **value);

void database_clear(PGresult **result);
#define AUTO_RESULT CLEANUP(database_clear)

/*
 * Takes a row, in single-row mode, or the end of a statement. After the last, the connection is
 * ready for more. A failure's text is for the model, with the server's SQLSTATE, detail and hint.
 */
MUST_CHECK bool database_next(struct call *call, PGresult **result, struct buf *failure);
/* The whole result of a PQsend function, given what that returned. NULL on failure. */
MUST_CHECK PGresult *database_finish(struct call *call, int sent, struct buf *failure);
MUST_CHECK PGresult *database_run(struct call *call, const char *sql, int count,
                                  const char *const *params, struct buf *failure);
