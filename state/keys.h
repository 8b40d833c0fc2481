/* The keyring as token.c sees it. Private to state/. */
#pragma once

#include "common/base.h"

struct keyring;

enum {
    KEY_ID_BYTES = 4,
    KEY_SECRET_BYTES = 32
};

struct key {
    uint8_t id[KEY_ID_BYTES];
    uint8_t secret[KEY_SECRET_BYTES];
    int64_t retires_us; /* 0 for the key that signs */
};

NEVER_NULL const struct key *keyring_signing_key(const struct keyring *keyring);
/* NULL when there is none, or it has retired. */
const struct key *keyring_find(const struct keyring *keyring, const void *id);
