/*
 * Gets an issuer's keys from where its options say.
 *
 * Guarantees that keys from a URL came over verified TLS, or from this host. Following redirects is
 * tempting, but whoever can make the issuer's site answer
 *
 *     302 Location: https://elsewhere.example/keys
 *
 * would then be every tenant. No error holds the URL, which can carry a credential.
 */
#pragma once

#include <stdatomic.h>

#include "state/jwt/public_key.h"

/* The caller frees `keys`, also on failure. */
MUST_CHECK bool fetch_key_file(const char *path, struct public_keys *keys, struct error *error);

MUST_CHECK bool fetch_check_url(const char *url, struct error *error);
/*
 * Blocks for a few seconds at most, or until soon after `stop` is set. It can yield no key. Sets
 * `max_age_s` only if the answer says for how long it holds.
 */
MUST_CHECK bool fetch_jwks(const char *url, const char *ca_file, atomic_bool *stop,
                           struct public_keys *keys, long *max_age_s, struct error *error);
