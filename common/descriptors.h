/* Messages that carry open descriptors over a Unix socket. */
#pragma once

#include <sys/types.h>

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
