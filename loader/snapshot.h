/* Reads a server's catalog into a snapshot, and later reads again only what has changed. */
#pragma once

#include "loader/database.h"

/* A zeroed struct has read nothing. */
struct snapshot {
    struct buf records; /* for catalog_parse() */
    struct buf total;   /* these two are what catalog_version.sql gave */
    struct buf versions;
    bool borrows_records;
    bool has_unread; /* a lock kept something from being read, and each update tries again */
};

void snapshot_free(struct snapshot *snapshot);
/* Frees the records, and uses the caller's copy of them until an update changes them. */
void snapshot_borrow(struct snapshot *snapshot, char *copy);

struct snapshot_source {
    PGconn *connection;
    int interrupt; /* gives up when this becomes readable; or -1 */
    /* Called as soon as the schema is known to differ, before the change is read; or NULL. */
    void (*outdated)(void *context);
    void *context;
};

/* Once for each connection. */
MUST_CHECK bool snapshot_prepare(PGconn *connection, struct error *error);
/* On failure the snapshot is as it was, and the connection can only be closed. */
MUST_CHECK bool snapshot_update(struct snapshot *snapshot, const struct snapshot_source *source,
                                struct error *error);
/* Both of the above, for a command that reads the schema once. */
MUST_CHECK bool snapshot_read(PGconn *connection, struct buf *records, struct error *error);
