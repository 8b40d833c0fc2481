#include "state/jwt/issuers.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "state/jwt/jwt.h"
#include "state/jwt/key_source.h"

struct issuer {
    const struct issuer_options *options;
    struct key_source *keys;
};

struct issuers {
    size_t count;
    struct issuer items[];
};

static const struct issuer *find(const struct issuers *issuers, const char *name)
{
    for (size_t i = 0; issuers && name && i < issuers->count; i++) {
        if (strcmp(issuers->items[i].options->name, name) == 0)
            return &issuers->items[i];
    }
    return NULL;
}

struct issuers *issuers_open(const struct issuer_options *options, size_t count,
                             const struct issuers *earlier, struct error *error)
{
    struct issuers *issuers = xcalloc(1, sizeof *issuers + count * sizeof *issuers->items);
    for (size_t i = 0; i < count; i++) {
        const struct issuer *before = find(earlier, options[i].name);
        struct key_source *keys = key_source_open(&options[i], before ? before->keys : NULL, error);
        if (!keys) {
            error_set(error, "issuer %s: %s", options[i].name, error->message);
            issuers_close(issuers);
            return NULL;
        }
        issuers->items[issuers->count++] = (struct issuer){&options[i], keys};
    }
    return issuers;
}

void issuers_close(struct issuers *issuers)
{
    for (size_t i = 0; issuers && i < issuers->count; i++)
        key_source_release(issuers->items[i].keys);
    free(issuers);
}

enum signature {
    SIGNATURE_GOOD,
    SIGNATURE_BAD,     /* the key that it names did not make it */
    SIGNATURE_UNKNOWN, /* a newer key may have */
};

/* `kid` only narrows the search, and PEM keys have none. */
static enum signature check_signature(struct key_source *source, const struct jwt *jwt,
                                      uint8_t signer[KEY_FINGERPRINT_BYTES])
{
    enum signature found = SIGNATURE_UNKNOWN;
    const struct public_keys *keys = key_source_lock(source);
    for (size_t i = 0; found != SIGNATURE_GOOD && i < keys->count; i++) {
        const struct public_key *key = &keys->items[i];
        bool both_named = key->id && jwt->key_id;
        if (both_named && strcmp(key->id, jwt->key_id) != 0)
            continue;
        if (strcmp(key->algorithm, jwt->algorithm) == 0 &&
            public_key_verifies(key, &jwt->signed_part, &jwt->signature)) {
            memcpy(signer, key->fingerprint, KEY_FINGERPRINT_BYTES);
            found = SIGNATURE_GOOD;
        } else if (both_named) {
            found = SIGNATURE_BAD;
        }
    }
    key_source_unlock(source);
    return found;
}

void issuers_verify(const struct issuers *issuers, const char *token, struct jwt_outcome *outcome)
{
    *outcome = (struct jwt_outcome){0};
    CLEANUP(jwt_free) struct jwt jwt = {0};
    if (!jwt_parse(token, &jwt, &outcome->error))
        return;
    const struct issuer *issuer = find(issuers, jwt.issuer);
    if (!issuer) {
        error_set(&outcome->error, "the JWT's `iss` is not one of the configured issuers");
        return;
    }
    outcome->issuer = (size_t)(issuer - issuers->items);

    /* Asked first, since a fetch can end between the look at the keys and the demand. */
    bool was_fetching = key_source_is_fetching(issuer->keys);
    uint8_t signer[KEY_FINGERPRINT_BYTES];
    enum signature signature = check_signature(issuer->keys, &jwt, signer);
    if (signature != SIGNATURE_GOOD) {
        outcome->may_retry =
            was_fetching || (signature == SIGNATURE_UNKNOWN && key_source_demand(issuer->keys));
        error_set(&outcome->error, "the JWT is not signed, with ES256, RS256 or EdDSA, by a key "
                                   "that rowfence has for its issuer");
        return;
    }
    outcome->claims = jwt_claims(&jwt, issuer->options, clock_wall_us(), &outcome->error);
    if (outcome->claims)
        memcpy(outcome->claims->signer, signer, sizeof signer);
}

bool issuers_is_fetching(const struct issuers *issuers, size_t issuer)
{
    return issuer < issuers->count && key_source_is_fetching(issuers->items[issuer].keys);
}

bool issuers_honour(const struct issuers *issuers, const struct claims *claims)
{
    const struct issuer *issuer = find(issuers, claims_text(claims, "iss"));
    if (!issuer)
        return false;
    /* A reload has given it a new URL, which will most likely have the same keys. */
    bool found = key_source_is_starting(issuer->keys);
    const struct public_keys *keys = key_source_lock(issuer->keys);
    for (size_t i = 0; !found && i < keys->count; i++)
        found = memcmp(keys->items[i].fingerprint, claims->signer, KEY_FINGERPRINT_BYTES) == 0;
    key_source_unlock(issuer->keys);
    return found;
}
