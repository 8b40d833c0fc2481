/* What a record means to the metrics and the alerts. */
#pragma once

#include <string.h>

#include "audit/entry.h"
#include "audit/signal.h"
#include "common/handoff.h"

/* The rule that the rewriter gives to a write that tried to reach another tenant's rows. */
#define CLASSIFY_CROSS_TENANT_RULE "cross-tenant-write"
/* The rule of a rewrite that the verifier did not confirm. */
#define CLASSIFY_VERIFIER_RULE "verifier"
/* The rule of a statement that failed on a unique key or an exclusion constraint. */
#define CLASSIFY_KEY_TAKEN_RULE "key-taken"

/* Whether a run, which may be NULL, is the operator's `rowfence prove` and not the tenant's. */
static inline bool classify_is_proof(const char *run)
{
    return run && strncmp(run, HANDOFF_PROOF_RUN, strlen(HANDOFF_PROOF_RUN)) == 0;
}

/* Neither sets the tenant. An event that is not counted gets a kind of 0. */
struct signal classify_statement(const struct audit_statement *statement);
struct signal classify_event(const char *type, const struct audit_field *fields, size_t count);
