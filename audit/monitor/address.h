/* The address that metrics are served on. They need no credential, so it must be loopback. */
#pragma once

#include <netinet/in.h>

#include "common/base.h"

struct loopback_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t length;
};

/* Takes `127.x.x.x:PORT`, `localhost:PORT` and `[::1]:PORT`. */
MUST_CHECK bool loopback_address_parse(const char *text, struct loopback_address *address);
