/* A growing run of bytes. A zeroed struct is empty; once written to, `data` ends in a NUL. */
#pragma once

#include <stdarg.h>

#include "common/base.h"

struct buf {
    char *data;
    size_t length;
    size_t capacity;
};

void buf_free(struct buf *buf);
#define AUTO_BUF CLEANUP(buf_free)

/* Returns room for `extra` bytes after the contents; buf_commit() counts those that were used. */
NEVER_NULL char *buf_reserve(struct buf *buf, size_t extra);
void buf_commit(struct buf *buf, size_t used);

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_add_byte(struct buf *buf, char byte);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_hex(struct buf *buf, const void *bytes, size_t length);
PRINTF_LIKE(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
PRINTF_LIKE(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list arguments);
/* In network byte order. */
void buf_add_u16(struct buf *buf, uint16_t value);
void buf_add_u32(struct buf *buf, uint32_t value);
void buf_add_u64(struct buf *buf, uint64_t value);

void buf_truncate(struct buf *buf, size_t length);
void buf_drop_front(struct buf *buf, size_t length);
/* The contents as a string, which is "" for a buffer that was never written to. */
NEVER_NULL const char *buf_text(const struct buf *buf);
/* Hands the contents over, for free(), and leaves the buffer empty. */
NEVER_NULL char *buf_take(struct buf *buf);
