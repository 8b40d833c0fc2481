/*
 * How a new `serve` takes over from the one that has the same state_dir and `listen`.
 *
 * The new one connects, and is sent the listening sockets. Both accept on them until it says that
 * it is ready; if it fails first, nothing has changed. The old one then keeps only its sessions.
 * The connection stays, to bring it the orders that are meant for the service as a whole.
 *
 * The two can be of different releases, so the messages may be added to but never changed.
 */
#pragma once

#include <limits.h>

#include "cli/config/config.h"
#include "common/descriptors.h"

enum takeover_order {
    TAKEOVER_NONE = 0,
    TAKEOVER_GONE = 1,    /* the connection has ended */
    TAKEOVER_READY = 'T', /* with the configuration's path; the answer is TAKEOVER_RETIRED */
    TAKEOVER_RETIRED = 'A',
    TAKEOVER_RELOAD = 'R', /* with the configuration's path */
    TAKEOVER_DRAIN = 'D',
    TAKEOVER_STOP = 'S',   /* without waiting for transactions */
    TAKEOVER_CANCEL = 'C', /* with the key, and the connection that it came on */
};

struct takeover_message {
    enum takeover_order order;
    char path[PATH_MAX];
    uint64_t key;
    int sender; /* the caller's, or -1 */
};

/* Each is -1 while there is none. */
struct takeover {
    int listener;
    int predecessor;
    int successor;
    pid_t successor_pid;
};

/* Gets the listening sockets of the `serve` that is running. Succeeds too when there is none. */
MUST_CHECK bool takeover_ask(struct takeover *takeover, const struct config *config,
                             struct descriptors *listeners, struct error *error);
/* Once this one serves: retires the predecessor, and lets itself be taken over in turn. */
void takeover_finish(struct takeover *takeover, const struct config *config);
/* `path` may be NULL. A predecessor that cannot be told is cut off, and then drains. */
void takeover_tell(const struct takeover *takeover, enum takeover_order order, const char *path);
/* From any thread. It never waits. */
void takeover_pass_on_cancel(void *takeover, uint64_t key, int sender);

/* When the listener is readable. The sockets stay the caller's. */
void takeover_offer(struct takeover *takeover, struct descriptors listeners);
/* When the successor's connection is readable. */
void takeover_receive(struct takeover *takeover, struct takeover_message *message);
/* Answers TAKEOVER_READY, and tells systemd which process is now the service. */
void takeover_confirm(struct takeover *takeover);
void takeover_stop_listening(struct takeover *takeover);
/* Starts `program serve`, as no child of this process. */
void takeover_spawn(const char *program, const char *config_path);
