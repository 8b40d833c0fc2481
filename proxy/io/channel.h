/* Joins a stream to a non-blocking socket, with or without TLS. */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <openssl/ssl.h>

#include "proxy/wire/wire.h"

struct channel {
    struct stream stream;
    int socket;
    SSL *tls;
    bool closed; /* by the peer, or broken; what was read before is still there */
    bool reading;
    bool tls_must_write; /* before it can read on */
    size_t read_size;
    struct event readable, writable;
    void (*wake)(void *context);
    void *context;
};

/* `wake` is called when there is news: bytes, room to write, or the end. */
void channel_open(struct channel *channel, struct event_base *base, int socket,
                  void (*wake)(void *context), void *context);
/* Leaves the socket and the TLS state to their owner. */
void channel_release(struct channel *channel);

/*
 * Nothing is written but by this call, so the owner decides what must happen first. It also stops
 * or resumes reading, as the unread input fills or empties.
 */
void channel_flush(struct channel *channel);
/* Gives back the memory of empty buffers that are larger than this. */
void channel_trim(struct channel *channel, size_t bytes);
