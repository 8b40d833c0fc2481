/* The password of the user jwt, the claims that an issuer signed, and its published keys. */
#include "state/jwt/jwt.h"

#include "state/base64url.h"
#include "state/jwt/key_formats.h"
#include "tests/fuzz/fuzz.h"

static void check_claims(const struct jwt *jwt, const struct issuer_options *issuer)
{
    const int64_t now_us = 1000 * 1000 * 1000;
    struct error error;
    AUTO_FREE struct claims *claims = jwt_claims(jwt, issuer, now_us, &error);
    if (!claims) {
        assert(fuzz_is_plain(error.message, strlen(error.message)));
        return;
    }
    assert(claims->is_jwt && claims_check(claims, &error) && token_id_is_valid(claims->id, &error));
    assert(claims->issued_us >= 0 && claims->issued_us <= now_us && claims->expires_us >= 0);
    assert(strcmp(claims_text(claims, "iss"), jwt->issuer) == 0);
    assert(!claims->may_write || strcmp(claims_text(claims, "write"), "true") == 0);
}

static void read_jwt(const char *text)
{
    struct error error;
    CLEANUP(jwt_free) struct jwt jwt = {0};
    if (!jwt_parse(text, &jwt, &error)) {
        assert(fuzz_is_plain(error.message, strlen(error.message)));
        return;
    }
    assert(strncmp(text, jwt.signed_part.data, jwt.signed_part.length) == 0);
    struct issuer_options issuer = {.audiences = {(const char *[]){"a"}, 1}};
    check_claims(&jwt, &issuer);
    struct claim_mapping mapping = {"tenant", {(const char *[]){"o", "id"}, 2}};
    issuer.mappings.items = &mapping;
    issuer.mappings.count = 1;
    check_claims(&jwt, &issuer);
}

static void read_keys(const struct buf *text)
{
    struct error error;
    CLEANUP(public_keys_free) struct public_keys keys = {0};
    if (!key_formats_read_any(text, &keys, &error))
        assert(fuzz_is_plain(error.message, strlen(error.message)));
    /* The input's last bytes stand for a signature, at each algorithm's length. */
    static const size_t lengths[] = {64, 114, 256};
    for (size_t i = 0; keys.count && i < COUNT_OF(lengths) && lengths[i] <= text->length; i++) {
        const struct buf signature = {text->data + text->length - lengths[i], lengths[i], 0};
        assert(!public_key_verifies(&keys.items[0], text, &signature));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUF struct buf text = {0};
    buf_add(&text, data, size);
    read_keys(&text);
    read_jwt(buf_text(&text));

    /* As the payload under {"alg":"x"}, so that it gets past the first check. */
    AUTO_FREE char *payload = xmalloc(size * 2 + 8);
    base64url_encode(payload, data, size);
    AUTO_FREE char *wrapped = xasprintf("eyJhbGciOiJ4In0.%s.AA", payload);
    read_jwt(wrapped);
    return 0;
}
