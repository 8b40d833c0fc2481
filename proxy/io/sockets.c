#include "proxy/io/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static void free_addresses(struct addrinfo **addresses)
{
    if (*addresses)
        freeaddrinfo(*addresses);
}

static int resolve(const struct address *address, struct addrinfo **found)
{
    char port[8];
    snprintf(port, sizeof port, "%u", address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    return getaddrinfo(address->host, port, &hints, found);
}

static bool is_loopback(const struct sockaddr *given, socklen_t length)
{
    union socket_address address = {0};
    memcpy(&address, given, length);
    if (address.any.sa_family == AF_INET)
        return ntohl(address.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *v6 = &address.v6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(v6) ||
           (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == IN_LOOPBACKNET);
}

static void turn_on(int socket, int level, int option)
{
    setsockopt(socket, level, option, &(int){1}, sizeof(int));
}

static bool add_listener(struct listeners *listeners, const struct sockaddr *address,
                         socklen_t length)
{
    int listener = descriptors_take_bound(listeners->inherited, address, length);
    if (listener >= 0) {
        listeners->sockets[listeners->count++] = listener;
        return true;
    }
    listener = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return false;
    turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
    if (bind(listener, address, length) != 0 || listen(listener, SOMAXCONN) != 0) {
        close_at(&listener);
        return false;
    }
    listeners->sockets[listeners->count++] = listener;
    return true;
}

bool listeners_check_tls(const struct listeners *listeners, const struct proxy_options *options,
                         struct error *error)
{
    return !listeners->is_public || options->tls_cert_file || options->allow_plaintext ||
           error_set(
               error,
               "listen: other hosts can reach %s, so it needs TLS; add `tls: {cert_file: ..., "
               "key_file: ...}`, or `allow_plaintext: true` if the network is trusted",
               options->listen);
}

static bool repeats_earlier(const struct addrinfo *first, const struct addrinfo *info)
{
    while (first->ai_addrlen != info->ai_addrlen ||
           memcmp(first->ai_addr, info->ai_addr, info->ai_addrlen) != 0)
        first = first->ai_next;
    return first != info;
}

static bool listen_on_tcp(struct listeners *listeners, const struct proxy_options *options,
                          struct error *error)
{
    CLEANUP(free_addresses) struct addrinfo *found = NULL;
    int failure = resolve(&options->listen_address, &found);
    if (failure)
        return error_set(error, "cannot listen on %s: %s", options->listen, gai_strerror(failure));
    for (const struct addrinfo *info = found; info; info = info->ai_next)
        listeners->is_public =
            listeners->is_public || !is_loopback(info->ai_addr, info->ai_addrlen);
    if (!listeners_check_tls(listeners, options, error))
        return false;

    for (const struct addrinfo *info = found; info && listeners->count < MOST_LISTENERS - 1;
         info = info->ai_next) {
        /* A name such as localhost may stand for an address family that this host lacks. */
        if (!repeats_earlier(found, info) &&
            !add_listener(listeners, info->ai_addr, info->ai_addrlen) && errno != EAFNOSUPPORT &&
            errno != EADDRNOTAVAIL)
            return error_errno(error, "cannot listen on %s", options->listen);
    }
    return listeners->count || error_errno(error, "cannot listen on %s", options->listen);
}

static void remove_if_stale(const union socket_address *address)
{
    struct stat status;
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (lstat(address->local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, &address->any, sizeof address->local) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
}

static bool listen_on_unix(struct listeners *listeners, const struct proxy_options *options,
                           struct error *error)
{
    union socket_address address = {.local.sun_family = AF_UNIX};
    char *path = address.local.sun_path;
    if ((size_t)snprintf(path, sizeof address.local.sun_path, "%s/.s.PGSQL.%u", options->socket_dir,
                         options->listen_address.port) >= sizeof address.local.sun_path)
        return error_set(error,
                         "socket_dir: %s is too long for a socket's name; use a shorter path",
                         options->socket_dir);
    remove_if_stale(&address);
    if (!add_listener(listeners, &address.any, sizeof address.local))
        return error_errno(error, "cannot listen on %s", path);
    listeners->unix_path = xstrdup(path);
    /* Like the TCP port it is open to all, and asks for a token. Its folder can narrow it. */
    return chmod(path, 0777) == 0 || error_errno(error, "cannot open %s to clients", path);
}

bool listeners_bind(struct listeners *listeners, const struct proxy_options *options,
                    struct error *error)
{
    return listen_on_tcp(listeners, options, error) &&
           (!options->socket_dir || listen_on_unix(listeners, options, error));
}

void listeners_close(struct listeners *listeners)
{
    if (listeners->unix_path)
        unlink(listeners->unix_path);
    free(listeners->unix_path);
    listeners->unix_path = NULL;
    while (listeners->count)
        close(listeners->sockets[--listeners->count]);
}

bool socket_accept(int listener, struct peer *peer)
{
    union socket_address address = {0};
    socklen_t length = sizeof address;
    *peer = (struct peer){.name = "local"};
    peer->socket = accept4(listener, &address.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    peer->is_local = address.any.sa_family == AF_UNIX;
    if (peer->socket < 0 || peer->is_local)
        return peer->socket >= 0;

    peer->is_loopback = is_loopback(&address.any, length);
    turn_on(peer->socket, IPPROTO_TCP, TCP_NODELAY);
    turn_on(peer->socket, SOL_SOCKET, SO_KEEPALIVE);
    char host[INET6_ADDRSTRLEN] = "";
    if (address.any.sa_family == AF_INET) {
        inet_ntop(AF_INET, &address.v4.sin_addr, host, sizeof host);
        snprintf(peer->name, sizeof peer->name, "%s:%u", host, ntohs(address.v4.sin_port));
    } else {
        inet_ntop(AF_INET6, &address.v6.sin6_addr, host, sizeof host);
        snprintf(peer->name, sizeof peer->name, "[%s]:%u", host, ntohs(address.v6.sin6_port));
    }
    return true;
}

void socket_send_once(const struct address *address, const void *bytes, size_t length)
{
    CLEANUP(free_addresses) struct addrinfo *found = NULL;
    if (resolve(address, &found) != 0)
        return;
    const struct timeval patience = {.tv_sec = 2};
    for (const struct addrinfo *info = found; info; info = info->ai_next) {
        AUTO_CLOSE int peer = socket(info->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        char end;
        /* The other side closes when it has acted. */
        if (connect(peer, info->ai_addr, info->ai_addrlen) == 0 &&
            send(peer, bytes, length, MSG_NOSIGNAL) > 0)
            (void)!recv(peer, &end, 1, 0);
    }
}
