/* Between JSON's values and PostgreSQL's text. No number changes on the way. */
#pragma once

#include <jansson.h>
#include <libpq-fe.h>

#include "common/arena.h"
#include "common/buf.h"

/* NULL for null. `type` matters only for a list, which is JSON for json, and otherwise an array. */
const char *values_parameter(struct arena *arena, json_t *value, Oid type);

/* These add a JSON array. */
void values_add_columns(struct buf *out, const PGresult *result);
void values_add_row(struct buf *out, const PGresult *row);
