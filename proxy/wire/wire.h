/* The framing of PostgreSQL's protocol, version 3.0, and the messages that the proxy makes. */
#pragma once

#include "common/buf.h"
#include "common/cursor.h"

enum frontend_message {
    WIRE_BIND = 'B',
    WIRE_CLOSE = 'C',
    WIRE_COPY_FAIL = 'f',
    WIRE_DESCRIBE = 'D',
    WIRE_EXECUTE = 'E',
    WIRE_FLUSH = 'H',
    WIRE_FUNCTION_CALL = 'F',
    WIRE_PARSE = 'P',
    WIRE_PASSWORD = 'p',
    WIRE_QUERY = 'Q',
    WIRE_SYNC = 'S',
    WIRE_TERMINATE = 'X',
};

enum backend_message {
    WIRE_AUTHENTICATION = 'R',
    WIRE_BACKEND_KEY = 'K',
    WIRE_BIND_COMPLETE = '2',
    WIRE_CLOSE_COMPLETE = '3',
    WIRE_COMMAND_COMPLETE = 'C',
    WIRE_COPY_IN = 'G',
    WIRE_COPY_OUT = 'H',
    WIRE_DATA_ROW = 'D',
    WIRE_EMPTY_QUERY = 'I',
    WIRE_ERROR = 'E',
    WIRE_NEGOTIATE_VERSION = 'v',
    WIRE_NO_DATA = 'n',
    WIRE_NOTICE = 'N',
    WIRE_NOTIFICATION = 'A',
    WIRE_PARAMETER_DESCRIPTION = 't',
    WIRE_PARAMETER_STATUS = 'S',
    WIRE_PARSE_COMPLETE = '1',
    WIRE_PORTAL_SUSPENDED = 's',
    WIRE_READY = 'Z',
    WIRE_ROW_DESCRIPTION = 'T',
};

enum {
    WIRE_COPY_DATA = 'd', /* these two go both ways */
    WIRE_COPY_DONE = 'c',
    WIRE_STATEMENT = 'S', /* what Describe and Close name */
    WIRE_PORTAL = 'P',
    WIRE_HEADER_BYTES = 5,
    WIRE_MAX_BYTES = 0x3FFFFFFF,
};

enum transaction_status {
    STATUS_IDLE = 'I',
    STATUS_IN_TRANSACTION = 'T',
    STATUS_FAILED = 'E',
};

/* The bytes of one connection, without the socket. */
struct stream {
    struct buf in;
    size_t taken;  /* of `in` */
    size_t wanted; /* how many unread bytes the next message needs, when it is incomplete */
    struct buf out;
    size_t sent; /* of `out` */
};

static inline struct cursor stream_unread(const struct stream *stream)
{
    return cursor_over(buf_text(&stream->in) + stream->taken, stream->in.length - stream->taken);
}

/* Whether whoever writes to it should wait for its reader. */
static inline bool stream_is_full(const struct stream *stream)
{
    return stream->out.length - stream->sent >= 256 * 1024;
}

void stream_take(struct stream *stream, size_t length);
/* Puts bytes before the unread input, and leaves `bytes` empty. */
void stream_put_back(struct stream *stream, struct buf *bytes);
void stream_free(struct stream *stream);

struct message {
    char type;
    size_t length;      /* of the body */
    struct cursor body; /* set when the message is whole */
};

enum framing {
    FRAME_NONE,    /* not even a header yet */
    FRAME_PARTIAL, /* `type` and `length` are known */
    FRAME_WHOLE,
    FRAME_BROKEN, /* an impossible length */
};

enum framing wire_frame(struct cursor bytes, struct message *message);
/* Looks at the next message without taking it. */
enum framing stream_peek(struct stream *stream, struct message *message);

/* wire_begin() returns the mark that wire_end() needs to fill in the length. */
size_t wire_begin(struct buf *out, char type);
void wire_end(struct buf *out, size_t mark);
void wire_add_text(struct buf *out, const char *text);

void wire_message(struct buf *out, char type, const void *body, size_t length);
void wire_empty(struct buf *out, char type);
void wire_text(struct buf *out, char type, const char *text);
/* Describe or Close. */
void wire_target(struct buf *out, char type, char kind, const char *name);
/* `types` is a count and the parameters' types, or empty. */
void wire_parse(struct buf *out, const char *name, const char *sql, struct cursor types);
/* Values and results are text. */
void wire_bind(struct buf *out, const char *portal, const char *statement,
               const struct cursor *values, size_t count);
/* 0 asks for all rows. */
void wire_execute(struct buf *out, const char *portal, uint32_t rows);
void wire_parameter_status(struct buf *out, const char *name, const char *value);

/* The number that ends a tag such as `INSERT 0 3`, or -1. */
int64_t wire_tag_count(const char *tag);
/* Not for keys that an attacker gains by colliding. */
uint64_t wire_checksum(const void *bytes, size_t length, uint64_t seed);
