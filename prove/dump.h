/* Carries the schema over with pg_dump and pg_restore. */
#pragma once

#include "prove/report.h"
#include "prove/schema.h"
#include "prove/scratch.h"

struct dump {
    struct arena *arena;
    const struct scratch *scratch;
    const struct schema *schema;
    PGconn *source;
    struct proof_report *report; /* told of what cannot be restored; NULL once that has been said */
};

MUST_CHECK bool dump_schema(const struct dump *dump, struct error *error);
/* Everything that must exist before rows are loaded. */
MUST_CHECK bool dump_restore_tables(const struct dump *dump, PGconn *target, struct error *error);
/* Indexes, keys and triggers, which would slow the loading or react to it. */
MUST_CHECK bool dump_restore_rest(const struct dump *dump, PGconn *target, bool is_masked,
                                  struct error *error);
