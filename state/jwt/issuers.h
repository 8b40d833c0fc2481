/*
 * Those whose JWTs are believed.
 *
 * Guarantees that claims come only from a token that was signed by a current key of the issuer that
 * it names. Assumes that each issuer may speak for every tenant, and that the caller checks the
 * expiry and revocations. Keys come from the configuration alone. Looking where a header points is
 * tempting, but anyone can write
 *
 *     {"alg": "ES256", "jwk": {their own key}}, or "jku", "x5u" or "x5c".
 *
 * Opening and closing are for one thread. The rest is for any, and never waits for the network.
 */
#pragma once

#include "state/claims.h"
#include "state/jwt/options.h"

#define JWT_USER "jwt"

struct issuers;

/* Keeps `options`. `earlier` is what a reload replaces, or NULL; it stays usable. */
MUST_CHECK struct issuers *issuers_open(const struct issuer_options *options, size_t count,
                                        const struct issuers *earlier, struct error *error);
/* Takes NULL. */
void issuers_close(struct issuers *issuers);

struct jwt_outcome {
    struct claims *claims; /* for free(); NULL unless the token is believed */
    bool may_retry;        /* once issuers_is_fetching() is false for `issuer` */
    size_t issuer;
    struct error error;
};

void issuers_verify(const struct issuers *issuers, const char *token, struct jwt_outcome *outcome);
/* After a reload the number may mean another issuer, which only changes when the retry comes. */
bool issuers_is_fetching(const struct issuers *issuers, size_t issuer);

/* Whether a JWT's issuer still has the key that signed it. A session ends when it has not. */
bool issuers_honour(const struct issuers *issuers, const struct claims *claims);
