/* The `apis` section of the configuration. */
#pragma once

#include "common/base.h"

struct api {
    const char *name;
    const char *host; /* in lower case */
    uint16_t port;
    bool tls;
};

struct gateway_options {
    struct api *apis;
    size_t api_count;
};
