/* Reads the result of a query. */
#pragma once

#include <libpq-fe.h>

#include "policy/catalog.h"

/* The columns are found by name. */
struct row {
    const PGresult *result;
    int index;
};

NEVER_NULL const char *row_text(struct row row, const char *column);
bool row_flag(struct row row, const char *column);
oid row_oid(struct row row, const char *column);
