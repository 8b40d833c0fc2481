#include "state/jwt/public_key.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

enum {
    RSA_LEAST_BITS = 2048,
    RSA_MOST_BITS = 8192, /* strangers choose how often it is used */
    ES256_NUMBER_BYTES = 32
};

static const char *algorithm_by_type(const EVP_PKEY *key)
{
    char group[32];
    int bits = EVP_PKEY_get_bits(key);
    if (EVP_PKEY_is_a(key, "RSA") && bits >= RSA_LEAST_BITS && bits <= RSA_MOST_BITS)
        return "RS256";
    if (EVP_PKEY_is_a(key, "EC") && EVP_PKEY_get_group_name(key, group, sizeof group, NULL) &&
        strcmp(group, SN_X9_62_prime256v1) == 0)
        return "ES256";
    return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448") ? "EdDSA" : NULL;
}

const char *public_key_algorithm(EVP_PKEY *key)
{
    const char *algorithm = key ? algorithm_by_type(key) : NULL;
    /* With an RSA exponent of 1, say, anyone could sign. */
    EVP_PKEY_CTX *context = algorithm ? EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL) : NULL;
    bool is_sound = context && EVP_PKEY_public_check(context) == 1;
    EVP_PKEY_CTX_free(context);
    return is_sound ? algorithm : NULL;
}

bool public_keys_add(struct public_keys *keys, EVP_PKEY *key, const char *algorithm, const char *id,
                     struct error *error)
{
    if (keys->count == PUBLIC_KEYS_MAX_COUNT)
        return error_set(error, "it has more than %d keys", PUBLIC_KEYS_MAX_COUNT);
    struct public_key added = {.key = key, .algorithm = algorithm};
    uint8_t *der = NULL;
    int length = i2d_PUBKEY(key, &der);
    bool ok = length > 0 &&
              EVP_Digest(der, (size_t)length, added.fingerprint, NULL, EVP_sha256(), NULL) &&
              EVP_PKEY_up_ref(key);
    OPENSSL_free(der);
    if (!ok)
        return error_set(error, "OpenSSL cannot encode one of its keys");
    added.id = id ? xstrdup(id) : NULL;
    keys->items[keys->count++] = added;
    return true;
}

void public_keys_free(struct public_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        EVP_PKEY_free(keys->items[i].key);
        free(keys->items[i].id);
    }
    keys->count = 0;
}

/* A JWT has ECDSA's two numbers side by side, and OpenSSL wants DER. On failure it adds nothing. */
static void add_ecdsa_der(struct buf *out, const struct buf *signature)
{
    if (signature->length != 2 * (size_t)ES256_NUMBER_BYTES)
        return;
    const uint8_t *bytes = (const uint8_t *)signature->data;
    BIGNUM *r = BN_bin2bn(bytes, ES256_NUMBER_BYTES, NULL);
    BIGNUM *s = BN_bin2bn(bytes + ES256_NUMBER_BYTES, ES256_NUMBER_BYTES, NULL);
    ECDSA_SIG *pair = ECDSA_SIG_new();
    if (pair && ECDSA_SIG_set0(pair, r, s)) {
        uint8_t *der = NULL;
        int length = i2d_ECDSA_SIG(pair, &der);
        if (length > 0)
            buf_add(out, der, (size_t)length);
        OPENSSL_free(der);
    } else {
        BN_free(r);
        BN_free(s);
    }
    ECDSA_SIG_free(pair);
}

bool public_key_verifies(const struct public_key *key, const struct buf *message,
                         const struct buf *signature)
{
    AUTO_BUF struct buf der = {0};
    if (strcmp(key->algorithm, "ES256") == 0) {
        add_ecdsa_der(&der, signature);
        signature = &der;
    }
    const char *digest = strcmp(key->algorithm, "EdDSA") == 0 ? NULL : "SHA256";
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool verified =
        context && signature->length &&
        EVP_DigestVerifyInit_ex(context, NULL, digest, NULL, NULL, key->key, NULL) == 1 &&
        EVP_DigestVerify(context, (const uint8_t *)signature->data, signature->length,
                         (const uint8_t *)message->data, message->length) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error(); /* or TLS on this thread would take the failure for its own */
    return verified;
}
