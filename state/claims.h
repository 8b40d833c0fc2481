/* What a session knows about its credential, whichever kind that is. It needs no libcrypto. */
#pragma once

#include "common/claim_list.h"

enum {
    TENANT_MAX_BYTES = 255,
    TOKEN_MAX_TENANTS = 1000,
    TOKEN_ID_MAX_BYTES = 255,
    KEY_FINGERPRINT_BYTES = 32, /* SHA-256 */
};

struct claims {
    char id[TOKEN_ID_MAX_BYTES + 1]; /* "" for a sandbox's client */
    bool is_jwt;
    uint8_t key_id[4];                     /* of rowfence's key that signed a token */
    uint8_t signer[KEY_FINGERPRINT_BYTES]; /* of the issuer's key that signed a JWT */
    char run[40];                          /* the sandbox run that it was made for, or "" */
    int64_t issued_us;
    int64_t expires_us;
    bool may_write;
    size_t tenant_count;
    const char **tenants;
    struct claim_list named;
    const char *subject; /* found in `named` by claims_copy(); NULL when there is none */
};

/* The value of the policy's claim(name): UTF-8, or NULL. It is the same for a whole session. */
const char *claims_text(const struct claims *claims, const char *name);

/* Whether a credential can say this at all. It proves nothing. */
MUST_CHECK bool claims_check(const struct claims *claims, struct error *error);
/* With all that it points to, in one allocation for free(). */
NEVER_NULL struct claims *claims_copy(const struct claims *claims);

/* Whether text can be a tenant at all: 1 to TENANT_MAX_BYTES bytes of UTF-8. */
MUST_CHECK bool tenant_is_valid(const char *tenant, struct error *error);
/* Ids are logged and stored, so this also refuses what looks like a credential. */
MUST_CHECK bool token_id_is_valid(const char *id, struct error *error);
