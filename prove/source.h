/* The shared database, seen whole by a role that only reads. */
#pragma once

#include "prove/outcome.h"
#include "prove/schema.h"

MUST_CHECK PGconn *source_connect(const char *url, struct error *error);

/* Fails, saying why, unless both this tenant and another have rows. */
MUST_CHECK bool source_can_prove(PGconn *source, const struct schema *schema, const char *tenant,
                                 struct error *error);
/* rowfence takes a tenant only as the server prints it, and would refuse every statement. */
MUST_CHECK bool source_spells_alike(PGconn *source, const struct schema *schema, const char *tenant,
                                    struct error *error);
/* Picks a few other tenants, some with rows in each table, and sets each table's `rows.sampled`. */
MUST_CHECK bool source_sample_tenants(struct arena *arena, PGconn *source, struct schema *schema,
                                      const struct prove_options *options, struct error *error);
/* Changes whenever the rows of a private copy would. */
MUST_CHECK bool source_fingerprint(PGconn *source, const struct schema *schema,
                                   uint64_t *fingerprint, struct error *error);

/*
 * A write that is rolled back leaves its transaction's id in the xmax of every row version that it
 * changed or locked, where other sessions can read it. That shows what it touched without trusting
 * the connection under test.
 */
struct trail {
    int64_t after; /* the statement's transaction ids lie between these two */
    int64_t before;
    LIST_OF(const struct table *) tables;
};

MUST_CHECK bool source_begin_trail(PGconn *source, struct trail *trail, struct error *error);
/* Call while the statement's transaction is still open. */
MUST_CHECK bool source_end_trail(struct arena *arena, PGconn *source, const struct schema *schema,
                                 struct trail *trail, struct error *error);
/* Call after the rollback. Returns the first table with such rows in `touched`, or NULL. */
MUST_CHECK bool source_follow_trail(PGconn *source, const struct trail *trail,
                                    const struct table **touched, struct outcome *rows,
                                    struct error *error);
