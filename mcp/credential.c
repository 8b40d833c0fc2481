#include "mcp/credential.h"

#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "state/revocations.h"
#include "state/token.h"

#define OWN_TOKEN_LIFE_US (3650LL * 24 * 3600 * 1000 * 1000)

static void read_url(struct credential *credential, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (option->val && strcmp(option->keyword, "user") == 0)
            credential->user = xstrdup(option->val);
        if (option->val && strcmp(option->keyword, "password") == 0)
            credential->password = xstrdup(option->val);
    }
    PQconninfoFree(options);
}

bool credential_from_bearer(struct credential *credential, const char *bearer)
{
    const char *colon = strchr(bearer, ':');
    *credential = (struct credential){0};
    if (!colon)
        *credential = (struct credential){xstrdup("jwt"), xstrdup(bearer)};
    else if (strncmp(colon, "://", 3) == 0)
        read_url(credential, bearer);
    else
        *credential =
            (struct credential){xstrndup(bearer, (size_t)(colon - bearer)), xstrdup(colon + 1)};
    /* For an empty part, libpq would put in this account's name, or a password from ~/.pgpass. */
    if (credential->user && credential->user[0] && credential->password && credential->password[0])
        return true;
    credential_free(credential);
    return false;
}

void credential_free(struct credential *credential)
{
    if (credential->password)
        explicit_bzero(credential->password, strlen(credential->password));
    free(credential->password);
    free(credential->user);
    *credential = (struct credential){0};
}

struct own_token {
    struct keyring *keyring;
    struct revocations *revocations;
    struct claims claims;
    struct buf user;
    char password[TOKEN_PASSWORD_SIZE];
};

static bool sign(struct own_token *token, struct error *error)
{
    const char *tenant = token->claims.tenants[0];
    revocations_refresh(token->revocations);
    if (revocations_bar(token->revocations, tenant, token->claims.issued_us))
        return error_set(error, "tenant %s is blocked; `rowfence revoke --unblock` lifts that",
                         tenant);
    /* Signing it again gives it a new id. */
    if (token->user.length && revocations_bar_token(token->revocations, token->claims.id))
        return error_set(error, "this server's token has been revoked");
    buf_truncate(&token->user, 0);
    return token_issue(token->keyring, &token->claims, &token->user, token->password, error);
}

struct own_token *own_token_open(const char *state_dir, const struct claims *claims,
                                 struct error *error)
{
    struct own_token *token = xmalloc(sizeof *token);
    *token = (struct own_token){.claims = *claims};
    token->claims.issued_us = clock_wall_us();
    token->claims.expires_us = token->claims.issued_us + OWN_TOKEN_LIFE_US;
    if ((token->keyring = keyring_open(state_dir, error)) &&
        (token->revocations = revocations_open(state_dir, error)) && sign(token, error))
        return token;
    own_token_close(token);
    return NULL;
}

void own_token_get(struct own_token *token, struct credential *credential)
{
    /* After a failure the old one goes to the proxy, which tells the caller what is wrong. */
    struct error error;
    if (!keyring_refresh(token->keyring, &error) ||
        (!keyring_honours(token->keyring, &token->claims) && !sign(token, &error)))
        fprintf(stderr, "rowfence: %s\n", error.message);
    *credential = (struct credential){xstrdup(buf_text(&token->user)), xstrdup(token->password)};
}

void own_token_close(struct own_token *token)
{
    if (!token)
        return;
    keyring_close(token->keyring);
    revocations_close(token->revocations);
    buf_free(&token->user);
    explicit_bzero(token->password, sizeof token->password);
    free(token);
}
