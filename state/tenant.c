/* Apart from token.c, so that the runner can use it without loading libcrypto. */
#include <string.h>

#include "common/utf8.h"
#include "state/token.h"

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
