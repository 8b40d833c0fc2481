/* Messages that carry open descriptors over a Unix socket. */
#pragma once

#include <sys/socket.h>

#include "common/base.h"

enum {
    DESCRIPTORS_MAX = 80
};

struct descriptors {
    int items[DESCRIPTORS_MAX];
    size_t count;
};

/* On failure errno has the cause. `descriptors` may be NULL. */
MUST_CHECK bool descriptors_send(int connection, const void *bytes, size_t length,
                                 const struct descriptors *descriptors);
/*
 * As recv(), and the caller owns what arrived. Fails, keeping nothing, with EMSGSIZE when the
 * message was too long and with EMFILE when there was no room for its descriptors.
 */
MUST_CHECK ssize_t descriptors_receive(int connection, void *bytes, size_t size,
                                       struct descriptors *descriptors);
void descriptors_close(struct descriptors *descriptors);
/* Hands one of them to the caller. */
MUST_CHECK int descriptors_take(struct descriptors *descriptors, size_t index);
/* The same for the socket that is bound to an address; -1 if none is. `descriptors` may be NULL. */
MUST_CHECK int descriptors_take_bound(struct descriptors *descriptors,
                                      const struct sockaddr *address, socklen_t length);
