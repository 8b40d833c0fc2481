#pragma once

#include "common/buf.h"
#include "common/error.h"

/* Takes the operand, or standard input when that is NULL or "-". Fails if there is no SQL. */
MUST_CHECK bool sql_input_read(const char *operand, struct buf *sql, struct error *error);
