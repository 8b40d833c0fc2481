#include "cli/tenants.h"

#include <string.h>

#include "common/map.h"
#include "state/token.h"

bool tenants_check(struct argument_list *tenants, bool may_write, struct error *error)
{
    if (tenants->count == 0)
        return error_set(error, "name the tenant with --tenant");
    struct map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < tenants->count; i++)
        if (!map_put_text(&seen, tenants->items[i], tenants))
            tenants->items[kept++] = tenants->items[i];
    tenants->count = kept;
    map_free(&seen, NULL);

    for (size_t i = 0; i < tenants->count; i++)
        if (!tenant_is_valid(tenants->items[i], error))
            return false;
    if (may_write && tenants->count > 1)
        return error_set(error,
                         "access to several tenants is read-only; drop --write, or name one");
    return true;
}

const char *tenants_upstream(const struct argument_list *tenants, const struct config *config,
                             struct error *error)
{
    const char *upstream = proxy_upstream_of(&config->proxy, tenants->items[0]);
    for (size_t i = 1; i < tenants->count; i++) {
        if (strcmp(upstream, proxy_upstream_of(&config->proxy, tenants->items[i])) != 0) {
            error_set(error, "tenants %s and %s are on different servers; use a token for each",
                      tenants->items[0], tenants->items[i]);
            return NULL;
        }
    }
    return upstream;
}
