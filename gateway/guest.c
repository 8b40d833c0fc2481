#include "gateway/guest.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 * 1024
};

/* After a call that moved nothing and returned `result`: whether to make it again. */
static bool may_retry(const struct guest *guest, ssize_t result, short events,
                      const struct deadline *deadline)
{
    if (!guest->tls)
        return result < 0 && errno == EAGAIN && deadline_wait(deadline, guest->socket, events);
    int need = SSL_get_error(guest->tls, (int)result);
    ERR_clear_error();
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return false;
    return deadline_wait(deadline, guest->socket, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
}

static bool shake_hands(struct guest *guest, SSL_CTX *tls_server, const struct deadline *deadline)
{
    guest->tls = SSL_new(tls_server);
    if (!guest->tls || !SSL_set_fd(guest->tls, guest->socket))
        return false;
    for (int result; (result = SSL_accept(guest->tls)) != 1;) {
        if (!may_retry(guest, result, POLLIN, deadline))
            return false;
    }
    const char *name = SSL_get_servername(guest->tls, TLSEXT_NAMETYPE_host_name);
    return !name || url_read_authority(name, strlen(name), &guest->asked);
}

bool guest_open(struct guest *guest, int socket, SSL_CTX *tls_server,
                const struct deadline *deadline)
{
    *guest = (struct guest){.socket = socket};
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in local = {0};
    char first = 0;
    if (getsockname(socket, (struct sockaddr *)&local, &(socklen_t){sizeof local}) != 0 ||
        !deadline_wait(deadline, socket, POLLIN) || recv(socket, &first, 1, MSG_PEEK) != 1)
        return false;
    if (first == SSL3_RT_HANDSHAKE && !shake_hands(guest, tls_server, deadline))
        return false;
    guest->asked.port = ntohs(local.sin_port);
    return true;
}

bool guest_receive(struct guest *guest, const struct deadline *deadline)
{
    char *room = buf_reserve(&guest->input, READ_BYTES);
    while (deadline_left_ms(deadline) > 0) {
        ERR_clear_error(); /* libcurl shares this thread's error queue */
        ssize_t got = guest->tls ? SSL_read(guest->tls, room, READ_BYTES)
                                 : recv(guest->socket, room, READ_BYTES, 0);
        if (got > 0) {
            buf_commit(&guest->input, (size_t)got);
            return true;
        }
        if (!may_retry(guest, got, POLLIN, deadline))
            break;
    }
    return false;
}

bool guest_send(struct guest *guest, const struct buf *bytes, const struct deadline *deadline)
{
    for (size_t done = 0; done < bytes->length;) {
        const char *rest = bytes->data + done;
        int length = bytes->length - done < INT_MAX ? (int)(bytes->length - done) : INT_MAX;
        ERR_clear_error();
        ssize_t sent = guest->tls ? SSL_write(guest->tls, rest, length)
                                  : send(guest->socket, rest, (size_t)length, MSG_NOSIGNAL);
        if (sent > 0)
            done += (size_t)sent;
        else if (!may_retry(guest, sent, POLLOUT, deadline))
            return false;
    }
    return true;
}

void guest_linger(struct guest *guest, const struct deadline *deadline)
{
    if (guest->tls)
        SSL_shutdown(guest->tls);
    shutdown(guest->socket, SHUT_WR);
    char ignored[READ_BYTES];
    while (deadline_wait(deadline, guest->socket, POLLIN) &&
           recv(guest->socket, ignored, sizeof ignored, 0) > 0)
        continue;
}

void guest_close(struct guest *guest)
{
    SSL_free(guest->tls);
    close(guest->socket);
    buf_free(&guest->input);
}
