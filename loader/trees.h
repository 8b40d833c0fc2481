/* Asks a server for its resolved tree of a statement, which it parses and does not run. */
#pragma once

#include "loader/database.h"

/* The server's CoercionForm. */
enum {
    EXPLICIT_CAST = 1,
    IMPLICIT_CAST = 2,
};

MUST_CHECK PGconn *trees_connect(const char *upstream, const char *search_path,
                                 struct error *error);
/* Replaces the contents of `tree`. */
MUST_CHECK PGresult *trees_parse(PGconn *connection, const char *sql, const Oid *types,
                                 size_t type_count, struct buf *tree);
