/* Writes the HTTP answers that a sandbox gets. No I/O. */
#pragma once

#include "gateway/request.h"
#include "gateway/scrubber.h"

/* The head of an API's answer, as it arrived. */
struct reply_head {
    int status;
    const char *status_text;
    http_headers headers;
};

/* Whether the answer is a stream of lines, which a client wants to see as they come. */
bool reply_is_stream(const struct http_request *request, const struct reply_head *head);

/* `body` has been scrubbed. `last` says that the connection closes after this answer. */
void reply_add_whole(struct buf *out, const struct http_request *request,
                     const struct reply_head *head, const struct scrubber *scrubber,
                     const struct buf *body, bool last);
void reply_add_stream_head(struct buf *out, const struct reply_head *head,
                           const struct scrubber *scrubber, bool last);
/* An empty chunk ends the stream. */
void reply_add_chunk(struct buf *out, const char *bytes, size_t length);

void reply_add_fault(struct buf *out, const struct http_request *request, const struct fault *fault,
                     bool last);
