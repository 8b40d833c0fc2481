/* Decides which API, if any, a request may go to. No I/O. */
#pragma once

#include "gateway/options.h"
#include "gateway/request.h"

/* How a request reached the gateway. */
struct arrival {
    const char *tenant;
    uint16_t port;
    bool tls;
    const char *server_name; /* from the TLS handshake, or NULL */
};

/*
 * Whether some API allows the request, whose head has been read. `api` is the first that does, or
 * on a refusal the one that came closest, if any. A body can name a method, so ask again when it
 * is whole.
 */
MUST_CHECK bool allowlist_admits(const struct gateway_options *options,
                                 const struct arrival *arrival, const struct http_request *request,
                                 const struct api **api, struct fault *fault);
