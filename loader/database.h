/* A blocking libpq connection for reading a server's catalogs. */
#pragma once

#include <libpq-fe.h>

#include "common/buf.h"
#include "common/error.h"

/* Behind one, a session's settings would be left to whichever client came next. */
#define POOLER_PROBLEM "the upstream is a pooler in transaction or statement mode"
#define POOLER_REMEDY "name PostgreSQL itself, or a pool in session mode"

/* Read-only, in UTF-8, with search_path set to pg_catalog alone. No error quotes the password. */
MUST_CHECK PGconn *database_connect(const char *upstream, struct error *error);
void database_close_at(PGconn **connection);
#define AUTO_DATABASE CLEANUP(database_close_at)

void database_clear_at(PGresult **result);
#define AUTO_RESULT CLEANUP(database_clear_at)

/* NULL when the statement failed. */
MUST_CHECK PGresult *database_query(PGconn *connection, const char *sql, struct error *error);
/* The same, but as interruptible as the next. `met_lock`, if given, says whether lock_timeout
 * struck. */
MUST_CHECK PGresult *database_ask(PGconn *connection, const char *sql, int interrupt,
                                  bool *met_lock, struct error *error);

/*
 * Appends the one value that a query returns. Gives up when `interrupt`, unless it is -1, becomes
 * readable. After a failure the connection can only be closed.
 */
MUST_CHECK bool database_value(PGconn *connection, const char *sql, int interrupt, struct buf *out,
                               struct error *error);
