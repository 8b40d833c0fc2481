/* Connects to an upstream server, and knows which of its hosts answer. Safe on any thread. */
#pragma once

#include <libpq-fe.h>
#include <stdatomic.h>

#include "common/base.h"

enum {
    /* A host that has been silent for this long is asked whether it is still there. */
    HOST_SILENCE_US = 5 * 1000 * 1000,
    /* A connection whose packets go unacknowledged for this long is dead. */
    HOST_UNACKNOWLEDGED_MS = 10 * 1000
};

/* One for each name and port. It lasts as long as the process. The times are steady ones. */
struct host {
    struct host *next;
    char *name;
    char *port;
    _Atomic int64_t heard_us;         /* when it last answered */
    _Atomic int64_t hung_us;          /* connections that are older than this are lost */
    _Atomic int64_t avoided_until_us; /* until then, the others of a list are tried first */
};

struct connection_wishes {
    const char *application_name; /* unless the upstream string has one */
    const char *options;          /* in place of the upstream string's; or NULL */
    /* The caller takes over the socket, and may send more than the server reads for a while. */
    bool is_raw;
};

/* These block, for a few seconds for each host, and return what PQconnectdb() does. */
MUST_CHECK PGconn *hosts_connect(const char *upstream, struct connection_wishes wishes);
MUST_CHECK PGconn *host_connect(const struct host *host, const char *address, const char *upstream,
                                struct connection_wishes wishes);

NEVER_NULL struct host *host_of(const PGconn *connection);
/* Blocks. `address` is what PQhostaddr() gave. Sets `hung_us` when it returns true. */
bool host_is_hung(struct host *host, const char *address, const char *upstream);
