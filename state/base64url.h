/* Base64 with the alphabet for URLs, and without padding. */
#pragma once

#include "common/buf.h"

/* `out` needs room for the padded form and a NUL. Returns the length. */
size_t base64url_encode(char *out, const void *bytes, size_t length);
/* Appends to `out`. */
MUST_CHECK bool base64url_decode(struct buf *out, const char *text);
