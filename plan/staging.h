/* The temporary table that COPY FROM's rows pass through. The rewriter writes none of this. */
#pragma once

#include "plan/template.h"
#include "policy/catalog.h"

/* The table that a COPY FROM stages rows for; 0 for any other statement. */
oid staging_target(const struct template *template, const struct template_statement *statement);

/* There is one for each table and generation of the rules, with all of that table's columns. */
void staging_add_name(struct buf *out, oid table, uint64_t generation);
void staging_add_create(struct buf *out, const struct catalog *catalog,
                        const struct relation *table, uint64_t generation);
/* A subquery of the staged rows, in the order of the input. */
void staging_add_rows(struct buf *out, oid table, uint64_t generation);
/* For the verifier: a subquery with the same columns, of whose rows nothing is known. */
void staging_add_stand_in(struct buf *out, const struct relation *table);
