/* Carries the schema over with pg_dump and pg_restore. */
#pragma once

#include "prove/copy.h"

MUST_CHECK bool dump_schema(const struct copy *copy, struct error *error);
/* Everything that must exist before rows are loaded. */
MUST_CHECK bool dump_restore_tables(const struct copy *copy, PGconn *target, struct error *error);
/* Indexes, keys and triggers, which would slow the loading or react to it. */
MUST_CHECK bool dump_restore_rest(const struct copy *copy, PGconn *target, struct error *error);
