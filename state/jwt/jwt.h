/*
 * Takes a JWT apart, and reads its claims. It checks no signature: issuers.h does, in between.
 *
 * Guarantees that a token means one thing or is refused, and that no error quotes any of it.
 * Reading leniently is tempting, but where an application puts a user's text into its claims,
 *
 *     {"tenant": "7", "tenant": "9"}    {"tenant": "9\u0000x"}    {"tenant": 9.000000000000000001}
 *
 * are each tenant 9 to one reader and someone else to another.
 */
#pragma once

#include <jansson.h>

#include "state/claims.h"
#include "state/jwt/options.h"

enum {
    JWT_MAX_BYTES = 16 * 1024
};

/* None of it is to be believed before the signature is. */
struct jwt {
    json_t *header;
    json_t *payload;
    const char *algorithm;
    const char *key_id; /* NULL when it names none */
    const char *issuer;
    struct buf signed_part;
    struct buf signature;
};

/* Start with a zeroed struct, and free it also on failure. */
MUST_CHECK bool jwt_parse(const char *text, struct jwt *jwt, struct error *error);
void jwt_free(struct jwt *jwt);

/* For free(), or NULL. As for any token, the caller checks the expiry and revocations. */
MUST_CHECK struct claims *jwt_claims(const struct jwt *jwt, const struct issuer_options *issuer,
                                     int64_t wall_us, struct error *error);
