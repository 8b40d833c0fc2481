/*
 * Copies the standard streams through pipes. The sandbox never holds one of the runner's own
 * descriptors, which could be a terminal, a socket, or a file that it could open again for writing.
 */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "common/error.h"

enum {
    STREAM_COUNT = 3
};

struct pump {
    struct streams *streams;
    int from; /* -1 when there is nothing to copy */
    int to;
    pthread_t thread;
    bool started;
};

struct streams {
    int inside[STREAM_COUNT]; /* the sandbox's ends */
    struct pump pumps[STREAM_COUNT];
    int64_t limit;
    atomic_int_least64_t written; /* passes the limit when the output was cut off */
    int overflow;                 /* becomes readable then */
};

/* Either way streams_finish() must follow. `owner` is the sandbox's user on the host. */
MUST_CHECK bool streams_open(struct streams *streams, int64_t limit, uid_t owner,
                             struct error *error);
/* Call once the sandbox has its ends. */
void streams_hand_over(struct streams *streams);

/*
 * Copying may block, so each stream has a thread, which starts when there is something to copy.
 * Poll the STREAM_COUNT entries that the first fills, and pass them to the second.
 */
void streams_watch(const struct streams *streams, struct pollfd *watched);
MUST_CHECK bool streams_advance(struct streams *streams, const struct pollfd *watched,
                                struct error *error);

/* Call these once the sandbox has ended. Both wait for its output to be delivered. */
MUST_CHECK bool streams_drain(struct streams *streams, int patience_s);
void streams_finish(struct streams *streams);
