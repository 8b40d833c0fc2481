/*
 * Appends to one tenant's log.
 *
 * A tenant has several chains, and a chain has one writer at a time: whoever holds the flock() on
 * its newest file. A writer takes the first chain that is free and continues it, so writing needs
 * no further locking, and a thousand short processes in a row share one file. A finished file is
 * made read-only, and no file is ever renamed.
 */
#pragma once

#include "audit/store/root.h"

struct appender_settings {
    const struct log_root *root;
    const char *prefix; /* of the chains' names; a number follows it */
    int64_t rotate_bytes;
};

struct appender {
    char *folder; /* the tenant's */
    char *path;   /* the chain last held, or NULL */
    int descriptor;
    int64_t number; /* of the file */
    int64_t size;
    int64_t day;
    int64_t checked_us;
    struct chain_link last;
    struct buf unwritten; /* the sealed lines that a failed write left over */
};

void appender_init(struct appender *appender, const char *tenant);
void appender_free(struct appender *appender);

/*
 * `records` holds one JSON object a line, each without its closing brace. They are taken out of it
 * once they are sealed; call again after a failure, to write what is left.
 */
MUST_CHECK bool appender_append(struct appender *appender, const struct appender_settings *settings,
                                struct buf *records, struct buf *scratch, struct error *error);

/* Frees the descriptor, and the chain for other writers. Nothing may be unwritten. */
void appender_release(struct appender *appender);
