/*
 * Which credentials have been withdrawn. Kept in state_dir, and polled by its readers.
 *
 * Guarantees that a revocation bars all that was issued before it, from a reader's next refresh on.
 * Assumes that issuers and revokers agree on the time of day.
 *
 * Keeping the last good list when the file is damaged is tempting, but the line that cannot be read
 * may be the one that revokes a stolen token. So everyone is barred.
 */
#pragma once

#include "common/error.h"

enum {
    REVOCATIONS_POLL_MS = 250
};

/* A handle stays on one thread. */
struct revocations;
MUST_CHECK struct revocations *revocations_open(const char *state_dir, struct error *error);
/*
 * Returns whether anything changed. Cheap when nothing did. While the file is damaged or cannot be
 * read, everyone is barred, and standard error says why.
 */
bool revocations_refresh(struct revocations *revocations);
void revocations_close(struct revocations *revocations);

/* Whether a token issued, or a run started, at this wall-clock time is barred. */
bool revocations_bar(const struct revocations *revocations, const char *tenant, int64_t since_us);
bool revocations_bar_token(const struct revocations *revocations, const char *id);

enum revocation_kind {
    REVOKE_ISSUED, /* everything issued so far */
    REVOKE_BLOCK,  /* and everything issued later, until unblocked */
    REVOKE_UNBLOCK,
};

/* Both are durable when they return, and safe beside other writers. */
MUST_CHECK bool revocations_record(const char *state_dir, const char *tenant,
                                   enum revocation_kind kind, struct error *error);
MUST_CHECK bool revocations_record_token(const char *state_dir, const char *id,
                                         struct error *error);
