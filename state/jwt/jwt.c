#include "state/jwt/jwt.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/map.h"
#include "state/base64url.h"

#define NOT_A_JWT "the password is not a signed JWT"
#define LAST_SECOND 253402300799.0 /* of the year 9999 */

enum {
    /* How far an issuer's clock may be ahead. A revocation misses tokens by as much as it is. */
    CLOCK_SKEW_US = 10 * 1000 * 1000,
    DERIVED_ID_BYTES = 12
};

static json_t *decode_object(const char *part, struct error *error)
{
    AUTO_BUF struct buf text = {0};
    json_error_t fault = {0};
    json_t *object = base64url_decode(&text, part)
                         ? json_loadb(buf_text(&text), text.length, JSON_REJECT_DUPLICATES, &fault)
                         : NULL;
    if (json_is_object(object))
        return object;
    json_decref(object);
    switch (json_error_code(&fault)) {
    case json_error_duplicate_key:
        error_set(error, "the JWT has a name twice");
        break;
    case json_error_numeric_overflow:
        error_set(error, "the JWT has a number that is too large; send it as text");
        break;
    case json_error_null_character:
    case json_error_null_byte_in_key:
        error_set(error, "the JWT has a NUL in a text");
        break;
    default:
        error_set(error, NOT_A_JWT);
    }
    return NULL;
}

static bool decode_parts(char *text, struct jwt *jwt, struct error *error)
{
    const char *header = strsep(&text, ".");
    const char *payload = strsep(&text, ".");
    if (!text || !base64url_decode(&jwt->signature, text))
        return error_set(error, NOT_A_JWT);
    buf_printf(&jwt->signed_part, "%s.%s", header, payload);
    jwt->header = decode_object(header, error);
    jwt->payload = jwt->header ? decode_object(payload, error) : NULL;
    return jwt->payload;
}

bool jwt_parse(const char *text, struct jwt *jwt, struct error *error)
{
    size_t length = strlen(text);
    if (length > JWT_MAX_BYTES)
        return error_set(error, "a JWT has at most %d bytes", JWT_MAX_BYTES);
    AUTO_FREE char *copy = xstrdup(text);
    bool decoded = decode_parts(copy, jwt, error);
    explicit_bzero(copy, length);
    if (!decoded)
        return false;

    const json_t *key_id = json_object_get(jwt->header, "kid");
    jwt->key_id = json_string_value(key_id);
    jwt->algorithm = json_string_value(json_object_get(jwt->header, "alg"));
    jwt->issuer = json_string_value(json_object_get(jwt->payload, "iss"));
    if (!jwt->algorithm || (key_id && !jwt->key_id))
        return error_set(error, "the JWT's `alg` and `kid` must be text");
    if (json_object_get(jwt->header, "crit"))
        return error_set(error, "the JWT has `crit`, and rowfence knows no extension");
    return jwt->issuer || error_set(error, "the JWT needs `iss`, as text");
}

void jwt_free(struct jwt *jwt)
{
    json_decref(jwt->header);
    json_decref(jwt->payload);
    buf_free(&jwt->signed_part);
    if (jwt->signature.length)
        explicit_bzero(jwt->signature.data, jwt->signature.length);
    buf_free(&jwt->signature);
}

/* A mapped name means only what it is mapped to, also in a token that lacks that. */
static json_t *apply_mappings(json_t *payload, const struct issuer_options *issuer)
{
    json_t *mapped = json_copy(payload);
    for (size_t i = 0; i < issuer->mappings.count; i++) {
        const struct claim_mapping *mapping = &issuer->mappings.items[i];
        json_t *value = payload;
        for (size_t level = 0; level < mapping->path.count; level++)
            value = json_object_get(value, mapping->path.items[level]);
        json_object_del(mapped, mapping->name);
        if (value)
            json_object_set(mapped, mapping->name, value);
    }
    return mapped;
}

/* One value counts as a list of one. */
static size_t count_of(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : value != NULL;
}

static const json_t *item_of(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

static bool check_audience(const json_t *payload, const struct issuer_options *issuer,
                           struct error *error)
{
    const json_t *audiences = json_object_get(payload, "aud");
    for (size_t i = 0; i < count_of(audiences); i++) {
        const char *audience = json_string_value(item_of(audiences, i));
        for (size_t j = 0; audience && j < issuer->audiences.count; j++) {
            if (strcmp(audience, issuer->audiences.items[j]) == 0)
                return true;
        }
    }
    return error_set(error, "the JWT's `aud` lacks the audience that is set for its issuer");
}

/* An absent time is 0. */
static bool read_time(const json_t *payload, const char *name, int64_t *time_us,
                      struct error *error)
{
    const json_t *value = json_object_get(payload, name);
    double seconds = json_number_value(value);
    if (value && !(json_is_number(value) && seconds >= 0 && seconds <= LAST_SECOND))
        return error_set(error, "the JWT's `%s` must be a number of seconds since 1970", name);
    *time_us = (int64_t)(seconds * 1e6);
    return true;
}

static bool read_times(const json_t *payload, int64_t wall_us, struct claims *claims,
                       struct error *error)
{
    int64_t starts_us = 0;
    if (!json_object_get(payload, "exp"))
        return error_set(error, "the JWT needs `exp`");
    if (!read_time(payload, "exp", &claims->expires_us, error) ||
        !read_time(payload, "iat", &claims->issued_us, error) ||
        !read_time(payload, "nbf", &starts_us, error))
        return false;
    /* A token that is dated ahead would outlive a revocation. One with no date outlives none. */
    if (starts_us > wall_us + CLOCK_SKEW_US || claims->issued_us > wall_us + CLOCK_SKEW_US)
        return error_set(error, "the JWT is not valid yet: its `nbf` or `iat` is in the future");
    if (claims->issued_us > wall_us)
        claims->issued_us = wall_us;
    return true;
}

/* Text is itself, and anything else is its JSON, with no more digits than it takes. */
static const char *text_of(struct arena *arena, const json_t *value)
{
    if (json_is_string(value))
        return json_string_value(value);
    const size_t flags = JSON_COMPACT | JSON_ENCODE_ANY;
    AUTO_FREE char *brief = json_dumps(value, flags | JSON_REAL_PRECISION(15));
    json_auto_t *read_back = json_loads(brief, JSON_DECODE_ANY, NULL);
    AUTO_FREE char *exact = json_equal(value, read_back) ? NULL : json_dumps(value, flags);
    return arena_strdup(arena, exact ? exact : brief);
}

static bool is_name(const json_t *value)
{
    return json_is_string(value) || json_is_integer(value);
}

static bool read_access(const json_t *payload, struct arena *arena, struct claims *claims,
                        struct error *error)
{
    const json_t *write = json_object_get(payload, "write");
    if (write && !json_is_boolean(write) && !json_is_null(write))
        return error_set(error, "the JWT's `write` must be true or false");
    claims->may_write = json_is_true(write);

    const json_t *tenants = json_object_get(payload, "tenant");
    bool ok = count_of(tenants) > 0;
    struct map seen = {0};
    claims->tenants = arena_alloc(arena, count_of(tenants) + 1, sizeof(char *));
    for (size_t i = 0; i < count_of(tenants); i++) {
        ok = ok && is_name(item_of(tenants, i));
        const char *tenant = text_of(arena, item_of(tenants, i));
        if (!map_put_text(&seen, tenant, claims))
            claims->tenants[claims->tenant_count++] = tenant;
    }
    map_free(&seen, NULL);
    return ok || error_set(error, "the JWT needs its tenant claim, as text, a whole number or a "
                                  "list of those");
}

/* Without `jti` it is a hash of what was signed. Anyone can vary an ECDSA signature. */
static bool read_id(const struct jwt *jwt, const json_t *payload, struct arena *arena,
                    struct claims *claims, struct error *error)
{
    const json_t *stated = json_object_get(payload, "jti");
    AUTO_BUF struct buf id = {0};
    uint8_t hash[EVP_MAX_MD_SIZE];
    if (is_name(stated))
        buf_add_text(&id, text_of(arena, stated));
    else if (!stated && EVP_Digest(jwt->signed_part.data, jwt->signed_part.length, hash, NULL,
                                   EVP_sha256(), NULL))
        buf_add_hex(&id, hash, DERIVED_ID_BYTES);
    snprintf(claims->id, sizeof claims->id, "%s", buf_text(&id));
    return token_id_is_valid(buf_text(&id), error) ||
           error_set(error, "the JWT's `jti` cannot be used: %s", error->message);
}

struct claims *jwt_claims(const struct jwt *jwt, const struct issuer_options *issuer,
                          int64_t wall_us, struct error *error)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *payload = apply_mappings(jwt->payload, issuer);
    struct claims claims = {.is_jwt = true};
    if (!check_audience(payload, issuer, error) || !read_times(payload, wall_us, &claims, error) ||
        !read_access(payload, &arena, &claims, error) ||
        !read_id(jwt, payload, &arena, &claims, error))
        return NULL;

    AUTO_BUF struct buf named = {0};
    const char *name;
    json_t *value;
    json_object_foreach(payload, name, value)
    {
        if (!json_is_null(value))
            claim_list_add(&named, name, text_of(&arena, value));
    }
    claims.named = claim_list_in(&named);
    return claims_check(&claims, error) ? claims_copy(&claims) : NULL;
}
