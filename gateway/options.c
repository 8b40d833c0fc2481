#include "gateway/options.h"

#include <string.h>

bool api_allows_tenant(const struct api *api, const char *tenant)
{
    for (size_t i = 0; i < api->tenant_count; i++) {
        if (strcmp(api->tenants[i], tenant) == 0)
            return true;
    }
    return api->every_tenant;
}
