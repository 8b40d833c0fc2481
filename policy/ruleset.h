/* A policy held against a catalog snapshot. It never changes, and needs no parser. */
#pragma once

#include "policy/catalog.h"
#include "policy/policy.h"
#include "policy/shown.h"

/* The setting that `harden --rls` policies read: the session's tenants, as a text[] literal. */
#define RULESET_TENANTS_SETTING "rowfence.tenants"
/* Likewise the claims that their conditions read: names and values in turn. */
#define RULESET_CLAIMS_SETTING "rowfence.claims"

struct ruleset {
    struct catalog *catalog; /* with `access` and `allowed` filled in */
    const char *search_path; /* what server connections must start with */
    struct shown *shown;
    bool explain_costs;
    bool explain_analyze;
    /*
     * Rules that do not fit the database, each naming file, line and fix. What they name is out of
     * reach, so the ruleset is safe to use; but no one should start or reload with any.
     */
    LIST_OF(const char *) problems;
};

/* The snapshot must outlive it, and the policy need not. Fails only on a malformed snapshot. */
MUST_CHECK struct ruleset *ruleset_new(const struct policy *policy, const char *snapshot,
                                       size_t length, struct error *error);
void ruleset_free(struct ruleset *ruleset);
