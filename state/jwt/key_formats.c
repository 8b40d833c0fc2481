#include "state/jwt/key_formats.h"

#include <jansson.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "common/cursor.h"
#include "state/base64url.h"

#define SUPPORTED "P-256 (ES256), RSA of 2048 to 8192 bits (RS256), Ed25519 or Ed448 (EdDSA)"
#define PRIVATE_KEY "it holds a private key; give rowfence only the public one"

enum {
    P256_COORDINATE_BYTES = 32
};

static void free_key(EVP_PKEY **key)
{
    EVP_PKEY_free(*key);
}

static struct cursor without_byte_order_mark(const struct buf *text)
{
    size_t mark = strncmp(buf_text(text), "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    return cursor_over(buf_text(text) + mark, text->length - mark);
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool add_member(struct buf *out, const json_t *jwk, const char *name)
{
    const char *text = json_string_value(json_object_get(jwk, name));
    return text && text[0] && base64url_decode(out, text);
}

static EVP_PKEY *key_from(const char *type, OSSL_PARAM *parameters)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (context && parameters && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

static BIGNUM *number_in(const json_t *jwk, const char *name)
{
    AUTO_BUF struct buf bytes = {0};
    if (!add_member(&bytes, jwk, name))
        return NULL;
    return BN_bin2bn((const uint8_t *)bytes.data, (int)bytes.length, NULL);
}

static EVP_PKEY *rsa_key(const json_t *jwk)
{
    BIGNUM *modulus = number_in(jwk, "n");
    BIGNUM *exponent = number_in(jwk, "e");
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    bool built = modulus && exponent && builder &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
    OSSL_PARAM *parameters = built ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *key = key_from("RSA", parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

/* The standard keeps a coordinate's leading zeroes, but some libraries drop them. */
static bool read_coordinate(const json_t *jwk, const char *name, uint8_t *out)
{
    BIGNUM *number = number_in(jwk, name);
    bool fits = number && BN_bn2binpad(number, out, P256_COORDINATE_BYTES) > 0;
    BN_free(number);
    return fits;
}

static EVP_PKEY *p256_key(const json_t *jwk)
{
    char group[] = SN_X9_62_prime256v1;
    uint8_t point[1 + 2 * P256_COORDINATE_BYTES] = {POINT_CONVERSION_UNCOMPRESSED};
    if (!read_coordinate(jwk, "x", point + 1) ||
        !read_coordinate(jwk, "y", point + 1 + P256_COORDINATE_BYTES))
        return NULL;
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, group, sizeof group - 1),
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point, sizeof point), OSSL_PARAM_END};
    return key_from("EC", parameters);
}

static EVP_PKEY *key_of_jwk(const json_t *jwk)
{
    const json_t *type = json_object_get(jwk, "kty");
    const json_t *curve = json_object_get(jwk, "crv");
    if (is_text(type, "RSA"))
        return rsa_key(jwk);
    if (is_text(type, "EC") && is_text(curve, "P-256"))
        return p256_key(jwk);
    AUTO_BUF struct buf point = {0};
    if (!is_text(type, "OKP") || !(is_text(curve, "Ed25519") || is_text(curve, "Ed448")) ||
        !add_member(&point, jwk, "x"))
        return NULL;
    return EVP_PKEY_new_raw_public_key_ex(NULL, json_string_value(curve), NULL,
                                          (const uint8_t *)point.data, point.length);
}

static bool is_for_verifying(const json_t *jwk, const char *algorithm)
{
    const json_t *use = json_object_get(jwk, "use");
    const json_t *stated = json_object_get(jwk, "alg");
    const json_t *operations = json_object_get(jwk, "key_ops");
    bool may_verify = !operations;
    for (size_t i = 0; i < json_array_size(operations); i++)
        may_verify |= is_text(json_array_get(operations, i), "verify");
    return may_verify && (!use || is_text(use, "sig")) && (!stated || is_text(stated, algorithm));
}

static bool add_jwk(const json_t *jwk, struct public_keys *keys, struct error *error)
{
    if (json_object_get(jwk, "d"))
        return error_set(error, PRIVATE_KEY);
    CLEANUP(free_key) EVP_PKEY *key = key_of_jwk(jwk);
    const char *algorithm = public_key_algorithm(key);
    ERR_clear_error();
    if (!algorithm || !is_for_verifying(jwk, algorithm))
        return true;
    return public_keys_add(keys, key, algorithm, json_string_value(json_object_get(jwk, "kid")),
                           error);
}

bool key_formats_read_jwks(const struct buf *text, struct public_keys *keys, struct error *error)
{
    struct cursor json = without_byte_order_mark(text);
    json_error_t fault;
    json_auto_t *set = json_loadb(json.next, json.left, JSON_REJECT_DUPLICATES, &fault);
    if (!set)
        return error_set(error, "it is not JSON, or has a name twice, at line %d", fault.line);
    if (json_object_get(set, "kty"))
        return add_jwk(set, keys, error);
    const json_t *list = json_object_get(set, "keys");
    if (!json_is_array(list))
        return error_set(error, "it is not a JWKS, which has a list named \"keys\"");
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!add_jwk(json_array_get(list, i), keys, error))
            return false;
    }
    return true;
}

static EVP_PKEY *key_of_pem(const char *label, const uint8_t *der, long length)
{
    if (strcmp(label, PEM_STRING_PUBLIC) == 0)
        return d2i_PUBKEY(NULL, &der, length);
    if (strcmp(label, PEM_STRING_RSA_PUBLIC) == 0)
        return d2i_PublicKey(EVP_PKEY_RSA, NULL, &der, length);
    return NULL;
}

static bool add_pem(const char *label, const uint8_t *der, long length, struct public_keys *keys,
                    struct error *error)
{
    if (strstr(label, "PRIVATE"))
        return error_set(error, PRIVATE_KEY);
    /* In a chain of certificates, the authority's key would become the issuer's too. */
    if (strcmp(label, PEM_STRING_X509) == 0)
        return error_set(error,
                         "it holds a certificate; `openssl x509 -pubkey -noout` prints its key");
    CLEANUP(free_key) EVP_PKEY *key = key_of_pem(label, der, length);
    const char *algorithm = public_key_algorithm(key);
    return algorithm ? public_keys_add(keys, key, algorithm, NULL, error)
                     : error_set(error, "it holds something other than a key for " SUPPORTED);
}

static bool read_pem(struct cursor text, struct public_keys *keys, struct error *error)
{
    BIO *input = BIO_new_mem_buf(text.next, (int)text.left);
    bool ok = input || error_set(error, "OpenSSL cannot read it");
    char *label;
    char *headers;
    uint8_t *der;
    for (long length; ok && PEM_read_bio(input, &label, &headers, &der, &length);) {
        ok = add_pem(label, der, length, keys, error);
        OPENSSL_free(label);
        OPENSSL_free(headers);
        OPENSSL_clear_free(der, (size_t)length);
    }
    if (ok && ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        ok = error_set(error, "one of its PEM blocks is damaged");
    ERR_clear_error();
    BIO_free(input);
    return ok;
}

bool key_formats_read_any(const struct buf *text, struct public_keys *keys, struct error *error)
{
    struct cursor body = without_byte_order_mark(text);
    bool is_json = body.next[strspn(body.next, " \t\r\n")] == '{';
    if (!(is_json ? key_formats_read_jwks(text, keys, error) : read_pem(body, keys, error)))
        return false;
    return keys->count ||
           error_set(error, "it holds no public key, in PEM or as a JWKS, for " SUPPORTED);
}
