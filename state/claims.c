#include "state/claims.h"

#include <string.h>

#include "common/utf8.h"

const char *claims_text(const struct claims *claims, const char *name)
{
    return claim_list_get(claims->named, name);
}

bool claims_check(const struct claims *claims, struct error *error)
{
    if (claims->tenant_count == 0 || claims->tenant_count > TOKEN_MAX_TENANTS)
        return error_set(error, "a token names 1 to %d tenants", TOKEN_MAX_TENANTS);
    if (claims->tenant_count > 1 && claims->may_write)
        return error_set(error, "a token for several tenants is read-only");
    for (size_t i = 0; i < claims->tenant_count; i++)
        if (!tenant_is_valid(claims->tenants[i], error))
            return false;
    return claim_list_check(claims->named, error);
}

struct claims *claims_copy(const struct claims *claims)
{
    size_t size = sizeof *claims + claims->named.length;
    for (size_t i = 0; i < claims->tenant_count; i++)
        size += sizeof(char *) + strlen(claims->tenants[i]) + 1;

    struct claims *copy = xmalloc(size);
    *copy = *claims;
    copy->tenants = (const char **)(copy + 1);
    char *room = (char *)(copy->tenants + claims->tenant_count);
    for (size_t i = 0; i < claims->tenant_count; i++) {
        copy->tenants[i] = room;
        room = stpcpy(room, claims->tenants[i]) + 1;
    }
    if (claims->named.length)
        copy->named.bytes = memcpy(room, claims->named.bytes, claims->named.length);
    copy->subject = claims_text(copy, CLAIM_SUBJECT);
    return copy;
}

bool tenant_is_valid(const char *tenant, struct error *error)
{
    size_t length = strlen(tenant);
    if (length == 0)
        return error_set(error, "the tenant is empty");
    if (length > TENANT_MAX_BYTES)
        return error_set(error, "a tenant has at most %d bytes, and this one has %zu",
                         TENANT_MAX_BYTES, length);
    if (utf8_valid_prefix(tenant, length) != length)
        return error_set(error, "the tenant is not valid UTF-8");
    return true;
}

bool token_id_is_valid(const char *id, struct error *error)
{
    const char *jwt = strstr(id, "eyJ");
    if (strstr(id, "://rf1_") || strncmp(id, "rf1_", 4) == 0 || (jwt && strstr(jwt, ".eyJ")))
        return error_set(error, "this is a token, not its id; the log shows ids as `token`");
    size_t length = strlen(id);
    return (length && length <= TOKEN_ID_MAX_BYTES && utf8_valid_prefix(id, length) == length) ||
           error_set(error, "a token's id is 1 to %d bytes of UTF-8", TOKEN_ID_MAX_BYTES);
}
