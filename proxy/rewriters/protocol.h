/*
 * What passes between a rewriter pool and its rewriter, over a socket on the rewriter's standard
 * input. Each message is a frame: a 32-bit length, then that many bytes.
 *
 *     pool: the rules     rewriter: nothing if it is ready, or else why not
 *     pool: a request     rewriter: its template                  (any number of times)
 */
#pragma once

#include "loader/rules.h"
#include "plan/template.h"

#define REWRITER_PROGRAM "rowfence-planner"

enum {
    FRAME_HEADER_BYTES = 4,
    REPLY_MAX_BYTES = 128 * 1024 * 1024,
    REWRITER_MEMORY_MB = 1024,       /* for one statement, besides the stack and the rules */
    REWRITER_PROGRAM_DESCRIPTOR = 3, /* the rewriter is started from it, and closes it */
};

/* A request is its settings followed by its SQL. */
void protocol_add_settings(struct buf *out, const struct rewrite_request *request);
/* The request points into the bytes. */
MUST_CHECK bool protocol_read_request(const struct buf *bytes, struct rewrite_request *request);
