#include "proxy/io/channel.h"

#include <errno.h>
#include <limits.h>
#include <openssl/err.h>
#include <sys/socket.h>

enum {
    SMALLEST_READ = 1000,
    /* A read of this size leaves nothing inside OpenSSL, where the event loop would not see it. */
    TLS_RECORD_BYTES = 16 * 1024,
    WINDOW_BYTES = 128 * 1024
};

/* These return the bytes moved, or 0 when there is nothing to do for now or for good. */
static size_t after_socket_call(struct channel *channel, ssize_t result)
{
    if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR))
        channel->closed = true;
    return result > 0 ? (size_t)result : 0;
}

static size_t after_tls_call(struct channel *channel, int result)
{
    if (result > 0)
        return (size_t)result;
    int cause = SSL_get_error(channel->tls, result);
    if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE)
        channel->closed = true;
    ERR_clear_error();
    return 0;
}

static bool has_room(const struct stream *stream)
{
    size_t unread = stream->in.length - stream->taken;
    return unread < WINDOW_BYTES || unread < stream->wanted;
}

static void fill_from_tls(struct channel *channel)
{
    struct buf *in = &channel->stream.in;
    size_t length;
    do {
        char *room = buf_reserve(in, TLS_RECORD_BYTES);
        length = after_tls_call(channel, SSL_read(channel->tls, room, TLS_RECORD_BYTES));
        buf_commit(in, length);
    } while (length >= TLS_RECORD_BYTES / 2 && has_room(&channel->stream));
    channel->tls_must_write = !length && SSL_want_write(channel->tls);
}

static void fill(struct channel *channel)
{
    struct stream *stream = &channel->stream;
    if (stream->taken >= stream->in.length / 2) {
        buf_drop_front(&stream->in, stream->taken);
        stream->taken = 0;
    }
    if (channel->tls) {
        fill_from_tls(channel);
        return;
    }
    char *room = buf_reserve(&stream->in, channel->read_size);
    size_t length = after_socket_call(channel, recv(channel->socket, room, channel->read_size, 0));
    buf_commit(&stream->in, length);
    if (length == channel->read_size && length < WINDOW_BYTES)
        channel->read_size *= 4;
}

static void on_event(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    struct channel *channel = context;
    if (what & EV_READ || channel->tls_must_write)
        fill(channel);
    channel->wake(channel->context);
}

void channel_open(struct channel *channel, struct event_base *base, int socket,
                  void (*wake)(void *context), void *context)
{
    *channel = (struct channel){.socket = socket,
                                .reading = true,
                                .read_size = SMALLEST_READ,
                                .wake = wake,
                                .context = context};
    event_assign(&channel->readable, base, socket, EV_READ | EV_PERSIST, on_event, channel);
    event_assign(&channel->writable, base, socket, EV_WRITE, on_event, channel);
    channel->closed = event_add(&channel->readable, NULL) != 0;
}

void channel_release(struct channel *channel)
{
    event_del(&channel->readable);
    event_del(&channel->writable);
    stream_free(&channel->stream);
}

static void drain(struct channel *channel)
{
    struct stream *stream = &channel->stream;
    for (size_t length = 1; length && stream->sent < stream->out.length;) {
        const char *bytes = stream->out.data + stream->sent;
        size_t left = stream->out.length - stream->sent;
        if (channel->tls)
            length = after_tls_call(
                channel, SSL_write(channel->tls, bytes, left < INT_MAX ? (int)left : INT_MAX));
        else
            length = after_socket_call(channel, send(channel->socket, bytes, left, MSG_NOSIGNAL));
        stream->sent += length;
        if (!channel->tls)
            break; /* a short write means that the socket is full */
    }
    if (stream->sent >= stream->out.length / 2) {
        buf_drop_front(&stream->out, stream->sent);
        stream->sent = 0;
    }
}

void channel_flush(struct channel *channel)
{
    drain(channel);
    if (!channel->closed && (channel->stream.out.length || channel->tls_must_write))
        channel->closed = event_add(&channel->writable, NULL) != 0;

    bool reading = !channel->closed && has_room(&channel->stream);
    if (reading && !channel->reading)
        channel->closed = event_add(&channel->readable, NULL) != 0;
    else if (!reading && channel->reading)
        event_del(&channel->readable);
    channel->reading = reading;
}

void channel_trim(struct channel *channel, size_t bytes)
{
    struct stream *stream = &channel->stream;
    if (stream->in.capacity > bytes && stream->taken == stream->in.length) {
        buf_free(&stream->in);
        stream->taken = 0;
        channel->read_size = SMALLEST_READ;
    }
    if (stream->out.capacity > bytes && !stream->out.length)
        buf_free(&stream->out);
}
