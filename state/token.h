/*
 * Signed, expiring credentials. The claims ride in the user name and their MAC is the password, so
 * any replica that has the key can check a token, and nothing is stored for a tenant.
 *
 * Guarantees that only a holder of a key in force can make a password for a user name, so no claim
 * can be changed. Assumes that state_dir is private, and that the caller checks the password, the
 * expiry and revocations.
 *
 * A MAC inside the user name would be simpler, but drivers and their errors print user names:
 * `connection failed for user rf1_...` would then give a working credential away.
 */
#pragma once

#include "state/claims.h"
#include "state/keyring.h"

enum {
    TOKEN_MAX_USER_BYTES = 56 * 1024, /* so startup packets of 64 KB must be accepted */
    TOKEN_PASSWORD_SIZE = 64
};

/* Whether the key that signed these claims is still in force. A session ends when it is not. */
bool keyring_honours(const struct keyring *keyring, const struct claims *claims);

/* Fills in the two ids. User and password need no escaping in a URL. */
MUST_CHECK bool token_issue(const struct keyring *keyring, struct claims *claims, struct buf *user,
                            char password[TOKEN_PASSWORD_SIZE], struct error *error);

/*
 * Returns what a user name claims, in one allocation for free(), and the password that proves it.
 * The claims mean nothing until the client has shown that it knows this password; the caller then
 * checks expiry and revocation. NULL when the name is not a token of a key in force.
 */
MUST_CHECK struct claims *token_read(const struct keyring *keyring, const char *user,
                                     char password[TOKEN_PASSWORD_SIZE], struct error *error);
