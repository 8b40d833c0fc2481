#include "proxy/wire/wire.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>

void stream_take(struct stream *stream, size_t length)
{
    assert(length <= stream->in.length - stream->taken);
    stream->taken += length;
    stream->wanted = 0;
}

void stream_put_back(struct stream *stream, struct buf *bytes)
{
    struct cursor unread = stream_unread(stream);
    buf_add(bytes, unread.next, unread.left);
    buf_free(&stream->in);
    stream->in = *bytes;
    stream->taken = 0;
    *bytes = (struct buf){0};
}

void stream_free(struct stream *stream)
{
    buf_free(&stream->in);
    buf_free(&stream->out);
    *stream = (struct stream){0};
}

enum framing wire_frame(struct cursor bytes, struct message *message)
{
    *message = (struct message){.type = (char)cursor_u8(&bytes)};
    uint32_t length = cursor_u32(&bytes);
    if (bytes.failed)
        return FRAME_NONE;
    if (length < 4 || length > WIRE_MAX_BYTES)
        return FRAME_BROKEN;
    message->length = length - 4;
    if (message->length > bytes.left)
        return FRAME_PARTIAL;
    message->body = cursor_over(bytes.next, message->length);
    return FRAME_WHOLE;
}

enum framing stream_peek(struct stream *stream, struct message *message)
{
    enum framing framing = wire_frame(stream_unread(stream), message);
    stream->wanted = framing == FRAME_PARTIAL ? WIRE_HEADER_BYTES + message->length : 0;
    return framing;
}

size_t wire_begin(struct buf *out, char type)
{
    const char header[WIRE_HEADER_BYTES] = {type};
    buf_add(out, header, sizeof header);
    return out->length - 4;
}

void wire_end(struct buf *out, size_t mark)
{
    assert(out->length - mark <= INT32_MAX);
    uint32_t length = htonl((uint32_t)(out->length - mark));
    memcpy(out->data + mark, &length, sizeof length);
}

void wire_add_text(struct buf *out, const char *text)
{
    buf_add(out, text, strlen(text) + 1);
}

void wire_message(struct buf *out, char type, const void *body, size_t length)
{
    size_t mark = wire_begin(out, type);
    buf_add(out, body, length);
    wire_end(out, mark);
}

void wire_empty(struct buf *out, char type)
{
    wire_end(out, wire_begin(out, type));
}

void wire_text(struct buf *out, char type, const char *text)
{
    wire_message(out, type, text, strlen(text) + 1);
}

void wire_target(struct buf *out, char type, char kind, const char *name)
{
    size_t mark = wire_begin(out, type);
    buf_add_byte(out, kind);
    wire_add_text(out, name);
    wire_end(out, mark);
}

void wire_parameter_status(struct buf *out, const char *name, const char *value)
{
    size_t mark = wire_begin(out, WIRE_PARAMETER_STATUS);
    wire_add_text(out, name);
    wire_add_text(out, value);
    wire_end(out, mark);
}

int64_t wire_tag_count(const char *tag)
{
    const char *space = strrchr(tag, ' ');
    return space && space[1] >= '0' && space[1] <= '9' ? strtoll(space + 1, NULL, 10) : -1;
}

uint64_t wire_checksum(const void *bytes, size_t length, uint64_t seed)
{
    uint64_t sum = seed ^ length;
    for (size_t at = 0; at < length; at += sizeof sum) {
        uint64_t word = 0;
        if (length - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else
            memcpy(&word, (const char *)bytes + at, length - at);
        sum = (sum ^ word) * 0x9E3779B97F4A7C15U;
        sum ^= sum >> 32;
    }
    return sum;
}

void wire_parse(struct buf *out, const char *name, const char *sql, struct cursor types)
{
    size_t mark = wire_begin(out, WIRE_PARSE);
    wire_add_text(out, name);
    wire_add_text(out, sql);
    buf_add(out, types.left ? types.next : "\0", types.left ? types.left : 2);
    wire_end(out, mark);
}

void wire_bind(struct buf *out, const char *portal, const char *statement,
               const struct cursor *values, size_t count)
{
    size_t mark = wire_begin(out, WIRE_BIND);
    wire_add_text(out, portal);
    wire_add_text(out, statement);
    buf_add_u16(out, 0); /* formats */
    buf_add_u16(out, (uint16_t)count);
    for (size_t i = 0; i < count; i++) {
        buf_add_u32(out, (uint32_t)values[i].left);
        buf_add(out, values[i].next, values[i].left);
    }
    buf_add_u16(out, 0); /* result formats */
    wire_end(out, mark);
}

void wire_execute(struct buf *out, const char *portal, uint32_t rows)
{
    size_t mark = wire_begin(out, WIRE_EXECUTE);
    wire_add_text(out, portal);
    buf_add_u32(out, rows);
    wire_end(out, mark);
}
