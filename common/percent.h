/* Percent-encoding, as in URLs. */
#pragma once

#include "common/buf.h"

/* Keeps only letters, digits and `-._~` as they are. */
void percent_encode(struct buf *out, const char *text);
/* Fails on a malformed escape, and on %00. */
MUST_CHECK bool percent_decode(struct buf *out, const char *text);
