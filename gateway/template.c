#include "gateway/template.h"

#include <ctype.h>
#include <string.h>

#include "gateway/options.h"

void template_fill(struct buf *out, const char *pattern, const char *mark, const char *value)
{
    for (const char *found; (found = strstr(pattern, mark)); pattern = found + strlen(mark)) {
        buf_add(out, pattern, (size_t)(found - pattern));
        buf_add_text(out, value);
    }
    buf_add_text(out, pattern);
}

static bool is_plain_name(const char *tenant)
{
    for (const char *c = tenant; *c; c++) {
        bool letter = isalnum((unsigned char)*c) || (unsigned char)*c >= 0x80 || *c == '_';
        if (!letter && (c == tenant || !strchr("-.@", *c)))
            return false;
    }
    return *tenant && !strstr(tenant, "..");
}

bool template_fill_tenant(struct buf *out, const char *pattern, const char *tenant,
                          struct error *error)
{
    if (strstr(pattern, API_TENANT_MARK) && !is_plain_name(tenant))
        return error_set(error, "this tenant cannot stand for " API_TENANT_MARK
                                ", which takes letters, digits and `_`, and after the first "
                                "character `-`, `@` and single dots");
    template_fill(out, pattern, API_TENANT_MARK, tenant);
    return true;
}
