/*
 * The one way to read untrusted bytes. A read past the end yields zeroes and marks the cursor as
 * failed for good, so a decoder reads straight down and asks cursor_done() once at the end.
 */
#pragma once

#include <string.h>

#include "common/base.h"

struct cursor {
    const char *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.next = bytes, .left = length};
}

/* NULL when fewer than `length` bytes remain. */
static inline const char *cursor_bytes(struct cursor *cursor, size_t length)
{
    if (cursor->failed || length > cursor->left) {
        cursor->failed = true;
        return NULL;
    }
    const char *bytes = cursor->next;
    cursor->next += length;
    cursor->left -= length;
    return bytes;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *b = (const uint8_t *)cursor_bytes(cursor, 1);
    return b ? b[0] : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *b = (const uint8_t *)cursor_bytes(cursor, 2);
    return b ? (uint16_t)(b[0] << 8 | b[1]) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *b = (const uint8_t *)cursor_bytes(cursor, 4);
    return b ? (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3] : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    uint64_t high = cursor_u32(cursor);
    return high << 32 | cursor_u32(cursor);
}

/* A NUL-terminated string, or "" when the terminator is missing. */
static inline const char *cursor_text(struct cursor *cursor)
{
    size_t length = cursor->left ? strnlen(cursor->next, cursor->left) : 0;
    const char *text = cursor_bytes(cursor, length + 1);
    return text ? text : "";
}

/* Every read succeeded and nothing is left over. */
MUST_CHECK static inline bool cursor_done(const struct cursor *cursor)
{
    return !cursor->failed && cursor->left == 0;
}
