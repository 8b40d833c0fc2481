/* Percent-encoding, as in URLs. */
#pragma once

#include "common/buf.h"

/* Letters, digits, `-._~` and the bytes of `kept` stay as they are. */
void percent_encode(struct buf *out, const char *text, const char *kept);
void percent_encode_byte(struct buf *out, char byte, const char *kept);
/* The byte that a `%XX` at the start of `text` stands for, or -1. */
int percent_escape_at(const char *text, size_t length);
/* Fails on a malformed escape, and on %00. */
MUST_CHECK bool percent_decode(struct buf *out, const char *text);
