/*
 * One call to an API, made with libcurl.
 *
 * Guarantees that a secret goes only to the configured host, which must prove its name if the API
 * uses TLS, and to a public address unless connect_to names another. Assumes an admitted request.
 *
 * Resolving the name first and judging that address would not do: a second lookup can answer
 * 127.0.0.1. The address is judged as its socket is opened, and no redirect is followed.
 */
#pragma once

#include <curl/curl.h>

#include "gateway/deadline.h"
#include "gateway/options.h"
#include "gateway/reply.h"

/* A zeroed struct is ready for outbound_start(), and for outbound_free(). It must not move. */
struct outbound {
    bool has_head;
    bool done;
    struct reply_head head;
    struct buf body; /* not scrubbed; the caller may empty it as it goes */
    size_t body_bytes;

    struct arena arena;
    const struct api *api;
    CURLM *connections;
    CURL *transfer;
    struct curl_slist *headers;
    struct curl_slist *connect_to;
    size_t head_bytes;
    bool decodes; /* always, when the API has a secret */
    bool repeatable;
    bool sent;
    bool head_arrived;
    bool address_refused;
    bool address_allowed;
    enum fault_rule stopped_by;
    char curl_error[CURL_ERROR_SIZE];
};

/* The request has been admitted. `secret` is NULL for an API without one. */
MUST_CHECK bool outbound_start(struct outbound *outbound, CURLM *connections, const struct api *api,
                               const struct http_request *request, const char *secret,
                               struct fault *fault);
/* Waits until the head has come, the body has grown, or the call is done. */
MUST_CHECK bool outbound_advance(struct outbound *outbound, const struct deadline *deadline,
                                 struct fault *fault);
void outbound_free(struct outbound *outbound);
