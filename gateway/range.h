/*
 * Serves a range of bytes from an answer that the gateway holds whole. No I/O.
 *
 * Guarantees that a range shows nothing that the whole answer would not. Assumes a scrubbed body.
 *
 * Passing the range on would be cheaper. But `bytes=0-3`, `bytes=4-7` and so on would fetch an
 * echoed secret in pieces that are too small to recognise.
 */
#pragma once

#include "gateway/reply.h"

/* Whether this header of a request asks for a part in bytes, rather than in items or pages. */
bool range_asks_for_bytes(struct http_header header);
/* Whether an API's answer holds only some of its bytes. */
bool range_is_partial(const struct reply_head *head);

/*
 * Turns a 200 answer to a GET of one range into a 206 or a 416. Any other answer stays whole, which
 * RFC 9110 allows. New headers go into `arena`.
 */
void range_cut(const struct http_request *request, struct reply_head *head, struct buf *body,
               struct arena *arena);
