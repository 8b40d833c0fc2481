/* The policy as SQL, written by prove itself. Each condition is about the alias `t`. */
#pragma once

#include "prove/options.h"
#include "prove/schema.h"

/* Sets each table's `rows`, but for `sampled`. Fails where rules lead in a circle, or nowhere. */
MUST_CHECK bool conditions_write(struct arena *arena, struct schema *schema,
                                 const struct prove_options *options, struct error *error);
/* Sets `rows.sampled`, given the tenants as a list of literals. */
void conditions_sample(struct arena *arena, struct schema *schema,
                       const struct prove_options *options, const char *tenants);

/* An expression from the policy, with `alias` for the table's name and the claims filled in. */
NEVER_NULL const char *policy_sql(struct arena *arena, const struct table *table, const char *text,
                                  const char *alias, struct claim_list claims);
/* Errs towards yes: a function of the same name counts too. `text` may be NULL. */
bool policy_sql_names(const char *text, const struct table_column *column);
