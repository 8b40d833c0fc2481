/* A stand-in for PostgreSQL that keeps to its protocol, and runs no SQL. */
#pragma once

#include "common/map.h"
#include "proxy/wire/wire.h"

enum mood {
    MOOD_WILLING,
    MOOD_FAILS,
    MOOD_WAS_CANCELLED,
    MOOD_CHATTY,   /* adds a notice and a changed parameter, and suspends its portals */
    MOOD_MIGRATED, /* the columns of every prepared statement have changed */
    MOOD_COUNT,
};

/* Set `status` to STATUS_IDLE and zero the rest. */
struct fake_server {
    struct stream stream; /* as the session sees it: the server reads `out` and writes `in` */
    enum transaction_status status;
    bool skipping;
    bool copying;
    bool in_query;
    struct buf query; /* the statements of a Query that are still to run */
    struct map statements;
    struct map portals;
};

void fake_server_free(struct fake_server *server);
/* Answers one message, or returns false when there is none. */
bool fake_server_answer(struct fake_server *server, enum mood mood);
