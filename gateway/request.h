/*
 * Reads an HTTP/1 request from bytes as they arrive. No I/O.
 *
 * Whatever two readers could frame differently is refused. The gateway also never forwards these
 * bytes: it writes a new request from the parts below.
 */
#pragma once

#include "common/buf.h"
#include "gateway/fault.h"
#include "gateway/http.h"
#include "gateway/url.h"

/* A zeroed struct is ready to read into. */
struct http_request {
    struct arena arena;
    const char *method;
    const char *target; /* as it was sent */
    const char *path;   /* normalised */
    const char *query;  /* with its `?`, or "" */
    struct url_authority authority;
    http_headers headers;
    bool http_1_0;
    bool wants_close;
    bool expects_continue;
    bool has_body;
    struct buf body;

    enum {
        REQUEST_AT_START,
        REQUEST_AT_HEADER,
        REQUEST_AT_CONTENT,
        REQUEST_AT_CHUNK_SIZE,
        REQUEST_AT_CHUNK,
        REQUEST_AT_CHUNK_END,
        REQUEST_AT_TRAILER,
        REQUEST_AT_END,
    } stage;
    size_t head_bytes;
    uint64_t bytes_due; /* of the content, or of the current chunk */
};

void request_free(struct http_request *request);

/*
 * Each consumes what it can of `input`, and fails on a request that must be refused. It is to be
 * called again with more input until request_has_head(), or request_is_whole(), says so.
 */
MUST_CHECK bool request_read_head(struct http_request *request, struct buf *input,
                                  struct fault *fault);
MUST_CHECK bool request_read_body(struct http_request *request, struct buf *input, size_t limit,
                                  struct fault *fault);
bool request_has_head(const struct http_request *request);
bool request_is_whole(const struct http_request *request);
