/* The first packet that a PostgreSQL client sends. Does no I/O. */
#pragma once

#include "common/buf.h"

enum {
    OPENING_MAX_BYTES = 10000 /* as in PostgreSQL */
};

struct opening {
    enum {
        OPENING_MALFORMED,
        OPENING_ENCRYPTION, /* a request for TLS or GSS */
        OPENING_CANCEL,
        OPENING_SESSION,
    } kind;
    uint32_t cancel_key;
    bool wants_newer_protocol;
    const char *application; /* these two point into the packet, or are NULL */
    const char *encoding;
    struct buf options; /* every other setting, as libpq's `options` takes them */
};

/* `body` is what follows the packet's length. The caller frees `options`. */
struct opening opening_read(const void *body, size_t length);
