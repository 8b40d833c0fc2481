/*
 * An issuer's public keys, and the signatures that they accept. OpenSSL does all the arithmetic.
 *
 * Guarantees that a key verifies with one algorithm, which follows from the key's type. Doing what
 * a token's header says is tempting, but anyone can write
 *
 *     {"alg": "none"}, or {"alg": "HS256"} with the public key as the secret.
 */
#pragma once

#include <openssl/evp.h>

#include "common/buf.h"
#include "common/error.h"
#include "state/claims.h"

enum {
    PUBLIC_KEYS_MAX_COUNT = 64
};

struct public_key {
    EVP_PKEY *key;
    const char *algorithm; /* "ES256", "RS256" or "EdDSA" */
    char *id;              /* its `kid`, or NULL */
    uint8_t fingerprint[KEY_FINGERPRINT_BYTES];
};

/* A zeroed one is empty. */
struct public_keys {
    struct public_key items[PUBLIC_KEYS_MAX_COUNT];
    size_t count;
};

/* NULL unless it is a sound key of a supported type and size. Takes NULL. */
const char *public_key_algorithm(EVP_PKEY *key);
/* Takes a reference of its own to the key, whose algorithm must be the one from above. */
MUST_CHECK bool public_keys_add(struct public_keys *keys, EVP_PKEY *key, const char *algorithm,
                                const char *id, struct error *error);
void public_keys_free(struct public_keys *keys);

MUST_CHECK bool public_key_verifies(const struct public_key *key, const struct buf *message,
                                    const struct buf *signature);
