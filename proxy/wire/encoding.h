/*
 * Client encodings. Only those in which every byte below 0x80 is that ASCII character are known
 * here: in any other, the server could find a quote where the parser saw none.
 */
#pragma once

#include "common/buf.h"

struct encoding;
extern const struct encoding *const encoding_utf8;

/* Takes any spelling that PostgreSQL does. NULL for an encoding that is not known. */
const struct encoding *encoding_find(const char *name);
/* What the server reads a client's bytes as. NULL when that is not known. */
const struct encoding *encoding_in_effect(const char *client, const char *server);

bool encoding_is_ascii(const char *text, size_t length);

/* Both append. They put a `?` for what they cannot convert, and then return false. */
bool encoding_to_utf8(const struct encoding *from, const char *text, size_t length,
                      struct buf *out);
bool encoding_from_utf8(const struct encoding *to, const char *text, size_t length,
                        struct buf *out);
