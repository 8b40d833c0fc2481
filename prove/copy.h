/*
 * The private copy: the schema, rows and values that the policy shows one tenant. Its mirror holds
 * the same rows in the opposite order, and tells which results depend on more than the data.
 */
#pragma once

#include "prove/dump.h"

struct copy {
    struct arena *arena;
    const struct prove_options *options;
    struct scratch *scratch;
    struct schema *schema;
    struct proof_report *report;
    PGconn *source;

    struct dump dump;
    const char *database_options;
    const char *settings_sql;
    const char *sequences_sql; /* asks the source for SQL that sets the sequences */
    bool has_mirror;
    PGconn *mirror;
};

/* The fields up to `source` must be set. The copy takes the session settings of `subject`. */
MUST_CHECK bool copy_build(struct copy *copy, PGconn *subject, struct error *error);
void copy_close(struct copy *copy);
/* Lends a session on the mirror that is as good as new. The first call builds the mirror. */
MUST_CHECK PGconn *copy_mirror(struct copy *copy, struct error *error);
/* Makes SCRATCH_SAMPLE: the tables with their sampled rows, but no index, key or trigger yet. */
MUST_CHECK bool copy_build_sample(const struct copy *copy, struct error *error);
/* Makes the next value of each sequence what it is on the shared database. */
MUST_CHECK bool copy_sync_sequences(const struct copy *copy, PGconn *target, struct error *error);
