/* Listening sockets, and the names of those who connect. */
#pragma once

#include "common/descriptors.h"
#include "common/error.h"
#include "proxy/base/options.h"

enum {
    MOST_LISTENERS = 8,
    PEER_NAME_SIZE = 56
};

struct listeners {
    int sockets[MOST_LISTENERS];
    size_t count;
    bool is_public;                /* other hosts can reach one */
    char *unix_path;               /* to remove at the end */
    struct descriptors *inherited; /* or NULL; binding takes those that have the right address */
};

/* Fails when other hosts could reach it without TLS, unless the options allow that. */
MUST_CHECK bool listeners_bind(struct listeners *listeners, const struct proxy_options *options,
                               struct error *error);
MUST_CHECK bool listeners_check_tls(const struct listeners *listeners,
                                    const struct proxy_options *options, struct error *error);
void listeners_close(struct listeners *listeners);

struct peer {
    int socket;    /* non-blocking */
    bool is_local; /* on a Unix socket */
    bool is_loopback;
    char name[PEER_NAME_SIZE];
};

/* On failure errno has the cause. */
MUST_CHECK bool socket_accept(int listener, struct peer *peer);
/* Blocks, for two seconds at most for each of the host's addresses. */
void socket_send_once(const struct address *address, const void *bytes, size_t length);
