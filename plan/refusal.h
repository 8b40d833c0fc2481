/* Why a statement is not run. It reaches the client as an ordinary server error. */
#pragma once

#include "common/base.h"

/* How the name of a staging table starts (staging.h), by which an error is known to be a COPY's. */
#define STAGING_PREFIX "_rowfence_copy_"

#define SQLSTATE_NOT_ALLOWED "42501"
#define SQLSTATE_NOT_SUPPORTED "0A000"
#define SQLSTATE_READ_ONLY "25006"
#define SQLSTATE_OVER_LIMIT "54000"
#define SQLSTATE_SYNTAX "42601"

/* The rule of a write that tried to reach another tenant's rows. */
#define RULE_NAME_CROSS_TENANT "cross-tenant-write"
/* The rule of a name that is not in the snapshot, or is out of reach. */
#define RULE_NAME_UNKNOWN_TABLE "unknown-table"
/* The rule of a relation that a lock has kept from being read. It ends with the lock. */
#define RULE_NAME_LOCKED "definition-locked"

/* How the checks inside rewritten SQL begin the text that they fail on. */
#define MARKER_OTHER_TENANT "rowfence:other-tenant:"
#define MARKER_CONFLICT "rowfence:conflict:"
#define MARKER_FOREIGN_KEY "rowfence:foreign-key:"
#define MARKER_CURRENT_ROW "rowfence:current-row:"
#define MARKER_CHECK_OPTION "rowfence:check-option:"
#define MARKER_CONDITIONS "rowfence:conditions:"
#define MARKER_HELD_KEY "rowfence:held-key:"
#define MARKER_UNKNOWN_NAME "rowfence:unknown:"

enum {
    NO_POSITION = -1
};

struct refusal {
    char sqlstate[6];
    int32_t offset; /* in bytes into the client's text, or NO_POSITION */
    char rule[32];  /* a short stable name, for the audit log and the metrics */
    char message[512];
    char hint[512];
    char reason[512]; /* for the audit log only, when the client must not learn it; else "" */
    /* The error's table and constraint fields, where it stands for a constraint's own; else "". */
    char table[64];
    char constraint[64];
};

/*
 * Gives it its rule's usual hint, if there is one, and clears the rest. Returns false so that a
 * check can end with `return refusal_set(...)`. A hint says in whole sentences how to repair it.
 */
PRINTF_LIKE(4, 5)
bool refusal_set(struct refusal *refusal, const char *sqlstate, const char *rule,
                 const char *format, ...);
PRINTF_LIKE(2, 3) bool refusal_hint(struct refusal *refusal, const char *format, ...);
PRINTF_LIKE(2, 3) bool refusal_reason(struct refusal *refusal, const char *format, ...);

/* As the server reports a "relation", "type", "schema" and so on that does not exist. */
bool refusal_of_unknown(struct refusal *refusal, const char *noun, const char *name);
/* Tells a client why the server cannot be reached, but not its address. */
void refusal_of_unreachable(struct refusal *refusal, const char *libpq_message);

/*
 * Some checks run inside the rewritten SQL and fail with a marked server error. Returns whether
 * this error is one, and if so the refusal that the client gets in its place.
 */
bool refusal_from_server_error(const char *sqlstate, const char *message, struct refusal *refusal);

/* Whether a CONTEXT, or NULL, tells of code that ran unfiltered: a trigger, cascade or function. */
bool server_error_comes_from_code(const char *context);

/*
 * Whether a server error's DETAIL, HINT, CONTEXT and internal query could quote another tenant's
 * row and must be dropped. `context` is the error's CONTEXT field, or NULL.
 */
bool server_error_may_quote_others(const char *sqlstate, const char *context);

/* The rule of a refusal that is no fault of the statement: no rewriter could be started. */
#define RULE_NAME_NO_PLANNER "planner-unavailable"
