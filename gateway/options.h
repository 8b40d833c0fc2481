/* The `apis` section of the configuration. */
#pragma once

#include "common/base.h"

/* Stands for the tenant in a path prefix and in the place of a secret. */
#define API_TENANT_MARK "{tenant}"
/* Stands for the secret in a header's value. */
#define API_SECRET_MARK "{secret}"

struct api_route {
    const char *method;
    const char *prefix; /* a normalised path, which may hold API_TENANT_MARK */
};

struct api_secret {
    enum {
        API_SECRET_NONE,
        API_SECRET_FILE,
        API_SECRET_ENV,
        API_SECRET_COMMAND
    } source;
    const char **words; /* the path, the variable's name or the arguments, and then a NULL */
    const char *folder; /* where a command runs */
    int64_t cache_ms;
};

struct api {
    const char *name;
    const char *host; /* in lower case */
    uint16_t port;
    bool tls;
    const char *connect_to; /* "HOST:PORT", or NULL to resolve `host` */
    const char *ca_file;    /* NULL for the system's authorities */

    bool every_tenant;
    const char **tenants;
    size_t tenant_count;
    struct api_route *routes;
    size_t route_count;

    const char *header_name; /* NULL when there is no secret */
    const char *header_value;
    struct api_secret secret;

    int64_t rate_calls; /* 0 for no limit */
    int64_t rate_window_ms;
    int64_t timeout_ms;
    size_t max_request_bytes;
    size_t max_response_bytes;
    bool log_bodies;
};

struct gateway_options {
    struct api *apis;
    size_t api_count;
};

bool api_allows_tenant(const struct api *api, const char *tenant);
