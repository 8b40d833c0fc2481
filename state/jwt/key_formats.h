/* Reads public keys from PEM and from a JWKS. No error quotes what was read. */
#pragma once

#include "state/jwt/public_key.h"

enum {
    KEY_TEXT_MAX_BYTES = 1024 * 1024
};

/*
 * Both add to `keys`, which the caller frees also on failure. A private key is an error. A JWKS may
 * hold keys of other kinds and for other uses, which are passed over, so it can yield none.
 */
MUST_CHECK bool key_formats_read_jwks(const struct buf *text, struct public_keys *keys,
                                      struct error *error);
/* A JWKS, one JWK, or PEM blocks of public keys. It must yield a key. */
MUST_CHECK bool key_formats_read_any(const struct buf *text, struct public_keys *keys,
                                     struct error *error);
