#include "common/buf.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

char *buf_reserve(struct buf *buf, size_t extra)
{
    assert(extra < SIZE_MAX / 4 && buf->length < SIZE_MAX / 4);
    size_t needed = buf->length + extra + 1;
    if (!buf->data || needed > buf->capacity) {
        size_t doubled = buf->capacity ? buf->capacity * 2 : 64;
        buf->capacity = needed > doubled ? needed : doubled;
        buf->data = xrealloc(buf->data, buf->capacity);
        buf->data[buf->length] = '\0';
    }
    return buf->data + buf->length;
}

void buf_commit(struct buf *buf, size_t used)
{
    assert(used < buf->capacity - buf->length);
    buf->length += used;
    buf->data[buf->length] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
    char *room = buf_reserve(buf, length);
    if (length)
        memcpy(room, bytes, length);
    buf_commit(buf, length);
}

void buf_add_byte(struct buf *buf, char byte)
{
    *buf_reserve(buf, 1) = byte;
    buf_commit(buf, 1);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *room = buf_reserve(buf, 32);
    size_t size = buf->capacity - buf->length;
    int length = vsnprintf(room, size, format, arguments);
    assert(length >= 0);
    if ((size_t)length >= size)
        vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, again);
    va_end(again);
    buf_commit(buf, (size_t)length);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void buf_add_hex(struct buf *buf, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        buf_add_byte(buf, "0123456789abcdef"[byte >> 4]);
        buf_add_byte(buf, "0123456789abcdef"[byte & 0xf]);
    }
}

void buf_add_u16(struct buf *buf, uint16_t value)
{
    const uint8_t bytes[] = {value >> 8, value};
    buf_add(buf, bytes, sizeof bytes);
}

void buf_add_u32(struct buf *buf, uint32_t value)
{
    const uint8_t bytes[] = {value >> 24, value >> 16, value >> 8, value};
    buf_add(buf, bytes, sizeof bytes);
}

void buf_add_u64(struct buf *buf, uint64_t value)
{
    buf_add_u32(buf, (uint32_t)(value >> 32));
    buf_add_u32(buf, (uint32_t)value);
}

void buf_truncate(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    buf->length = length;
    if (buf->data)
        buf->data[length] = '\0';
}

void buf_drop_front(struct buf *buf, size_t length)
{
    assert(length <= buf->length);
    if (length) {
        memmove(buf->data, buf->data + length, buf->length - length);
        buf_truncate(buf, buf->length - length);
    }
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){0};
    return text;
}
