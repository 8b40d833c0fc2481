#include "gateway/allowlist.h"

#include <string.h>

#include "gateway/override.h"
#include "gateway/template.h"

static bool route_covers(const struct api_route *route, const char *tenant, const char *path)
{
    AUTO_BUF struct buf filled = {0};
    AUTO_BUF struct buf prefix = {0};
    struct error error;
    return template_fill_tenant(&filled, route->prefix, tenant, &error) &&
           url_normalise_path(filled.data, filled.length, &prefix, &error) &&
           url_path_within(path, prefix.data);
}

static enum fault_rule check_routes(const struct api *api, const char *tenant, const char *method,
                                    const char *path)
{
    enum fault_rule broken = FAULT_PATH;
    for (size_t i = 0; i < api->route_count; i++) {
        if (!route_covers(&api->routes[i], tenant, path))
            continue;
        if (strcmp(api->routes[i].method, method) == 0)
            return FAULT_NONE;
        broken = FAULT_METHOD;
    }
    return broken;
}

/* Returns the rule that is broken; with FAULT_METHOD, `method` is the one at fault. */
static enum fault_rule check_api(const struct api *api, const struct arrival *arrival,
                                 const struct http_request *request, const method_list *methods,
                                 const char **method)
{
    if (api->tls != arrival->tls || api->port != arrival->port ||
        strcmp(api->host, request->authority.host) != 0)
        return FAULT_HOST;
    if (!api_allows_tenant(api, arrival->tenant))
        return FAULT_TENANT;
    enum fault_rule broken = FAULT_NONE;
    for (size_t i = 0; i < methods->count && broken == FAULT_NONE; i++) {
        *method = methods->items[i];
        broken = check_routes(api, arrival->tenant, *method, request->path);
    }
    return broken;
}

static bool host_matches_connection(const struct arrival *arrival,
                                    const struct http_request *request)
{
    if (request->authority.port && request->authority.port != arrival->port)
        return false;
    return !arrival->server_name || strcmp(arrival->server_name, request->authority.host) == 0;
}

bool allowlist_admits(const struct gateway_options *options, const struct arrival *arrival,
                      const struct http_request *request, const struct api **api,
                      struct fault *fault)
{
    *api = NULL;
    if (!host_matches_connection(arrival, request))
        return fault_set(fault, FAULT_HOST, "Host differs from the name or port connected to");

    AUTO_ARENA struct arena arena = {0};
    method_list methods = {0};
    LIST_ADD(&arena, methods, request->method);
    override_find_methods(request, &arena, &methods);

    enum fault_rule closest = FAULT_HOST;
    const char *method = NULL;
    for (size_t i = 0; i < options->api_count; i++) {
        const char *tried = NULL;
        enum fault_rule broken = check_api(&options->apis[i], arrival, request, &methods, &tried);
        if (broken == FAULT_NONE || broken > closest) {
            *api = &options->apis[i];
            closest = broken;
            method = tried;
        }
        if (broken == FAULT_NONE)
            return true;
    }

    AUTO_BUF struct buf origin = {0};
    url_add_origin(&origin, arrival->tls, request->authority.host, arrival->port);
    switch (closest) {
    case FAULT_METHOD:
        return fault_set(fault, closest, "%s is not allowed on %s%s", method, origin.data,
                         request->path);
    case FAULT_PATH:
        return fault_set(fault, closest, "the path %s is not allowed on %s", request->path,
                         origin.data);
    case FAULT_TENANT:
        return fault_set(fault, closest, "this tenant may not call %s", origin.data);
    default:
        return fault_set(fault, closest, "%s is not an allowed API", origin.data);
    }
}
