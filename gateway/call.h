/*
 * A call from start to end: read, judge, add the secret, send, scrub, record, answer.
 *
 * Guarantees that a secret is added only to a request that was allowed whole, and only once its use
 * is on record, and that each answer passes the scrubber. Assumes that `caller` comes from the
 * runner's handoff, never from the request.
 *
 * Judging the head alone would let the body stream through, and with it the `_method=DELETE` of an
 * allowed POST.
 */
#pragma once

#include "gateway/caller.h"
#include "gateway/service.h"

/* Serves the calls on one connection from a sandbox, and closes it. Blocks. */
void call_serve_connection(struct service *service, struct caller *caller, int socket);
