/*
 * Takes secrets out of what an API sends back. No I/O.
 *
 * Guarantees that no learnt spelling of a secret is in the output. Assumes decompressed input, and
 * an API that does not return the secret in part or in some other encoding.
 *
 * Searching for the secret as it is would miss an error page that echoes `a/b` as `a\/b`, or as
 * `a%2Fb`.
 */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

#define SCRUBBER_MARK "[redacted]"

/* A zeroed struct knows no secret, and only copies. */
struct scrubber {
    struct arena arena;
    LIST_OF(char *) forms;
};

void scrubber_free(struct scrubber *scrubber);

/* Learns a secret, which is one line, and how JSON, URLs and Base64 spell it. */
void scrubber_learn(struct scrubber *scrubber, const char *secret);

/* Appends `bytes` to `out` with SCRUBBER_MARK in place of every secret. */
void scrubber_copy(const struct scrubber *scrubber, const char *bytes, size_t length,
                   struct buf *out);

/*
 * For a stream: adds `bytes` to `held`, and moves its whole lines to `out`, scrubbed. Holding back
 * only what looks like the start of a secret would let a client find one a byte at a time.
 */
void scrubber_pass_lines(const struct scrubber *scrubber, struct buf *held, const char *bytes,
                         size_t length, struct buf *out);
