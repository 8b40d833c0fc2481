/* What a call logs in to the proxy with. Nothing here judges it. */
#pragma once

#include "state/claims.h"

struct credential {
    char *user;
    char *password;
};

/* Reads a JWT, or a token as its URL or as USER:PASSWORD. A URL's host is never used. */
MUST_CHECK bool credential_from_bearer(struct credential *credential, const char *bearer);
void credential_free(struct credential *credential);

/*
 * The token of a server on standard input. It never leaves the process, and counts as issued at the
 * start, so a revocation holds until the server is started again. It stays on one thread.
 */
struct own_token;
MUST_CHECK struct own_token *own_token_open(const char *state_dir, const struct claims *claims,
                                            struct error *error);
/* Signs it again once its key has retired. */
void own_token_get(struct own_token *token, struct credential *credential);
void own_token_close(struct own_token *token);
