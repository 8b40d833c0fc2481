/* Tells an address inside the sandbox from one that its empty network keeps out of reach. */
#pragma once

#include <sys/socket.h>

#include "runner/plan.h"

struct destinations {
    const struct plan *plan;
    int socket_table;                        /* answers questions about the sandbox's sockets */
    uint8_t own_ports[(UINT16_MAX + 1) / 8]; /* a bit for each that was seen in use inside */
};

void destinations_init(struct destinations *known, const struct plan *plan, int socket_table);
/* If so, `text` has the address. `caller` is the process that named it. */
MUST_CHECK bool destination_is_blocked(struct destinations *known, pid_t caller,
                                       const struct sockaddr_storage *address, size_t length,
                                       struct buf *text);
