/*
 * Decides which API, if any, a request may go to. No I/O.
 *
 * Guarantees that one API allows the tenant, the scheme, host and port, the path, and every method
 * that the request names. Assumes that the path is in normal form (url.h), and that this same path
 * is what is sent.
 *
 * A test for a prefix of the text would let `/v1/tenants/7/../9` and `/v1/tenants/70` through a
 * rule for `/v1/tenants/7`.
 */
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
