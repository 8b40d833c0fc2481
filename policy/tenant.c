#include "policy/tenant.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/quote.h"
#include "common/utf8.h"

static bool is_integer_within(const char *text, long long most)
{
    const char *digits = text + (text[0] == '-');
    size_t count = strspn(digits, "0123456789");
    if (!count || digits[count] || (digits[0] == '0' && (count > 1 || digits != text)))
        return false;
    errno = 0;
    long long value = strtoll(text, NULL, 10);
    return errno == 0 && value <= most && value >= -most - 1;
}

static bool is_uuid(const char *text)
{
    static const char form[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (strlen(text) != strlen(form))
        return false;
    for (size_t i = 0; form[i]; i++) {
        if (!strchr(form[i] == '-' ? "-" : "0123456789abcdef", text[i]))
            return false;
    }
    return true;
}

bool tenant_fits(const char *tenant, enum tenant_type type, size_t max_characters)
{
    size_t length = strlen(tenant);
    switch (type) {
    case TENANT_SMALLINT:
        return is_integer_within(tenant, INT16_MAX);
    case TENANT_INT:
        return is_integer_within(tenant, INT32_MAX);
    case TENANT_BIGINT:
        return is_integer_within(tenant, INT64_MAX);
    case TENANT_UUID:
        return is_uuid(tenant);
    case TENANT_TEXT:
        /* varchar(n) silently drops surplus spaces, which would store another tenant's name. */
        return utf8_valid_prefix(tenant, length) == length &&
               (!max_characters || utf8_count(tenant, length) <= max_characters);
    default:
        return false;
    }
}

void tenant_add_literal(struct buf *out, const char *tenant, enum tenant_type type)
{
    if (type == TENANT_TEXT || type == TENANT_UUID) {
        quote_literal(out, tenant);
        if (type == TENANT_UUID)
            buf_add_text(out, "::pg_catalog.uuid");
    } else if (tenant[0] == '-') {
        buf_printf(out, "(%s)", tenant);
    } else {
        buf_add_text(out, tenant);
    }
}

const char *tenant_type_name(enum tenant_type type)
{
    static const char *const names[TENANT_TYPE_COUNT] = {"smallint", "integer", "bigint", "text",
                                                         "uuid"};
    return type < TENANT_TYPE_COUNT ? names[type] : "unknown";
}
