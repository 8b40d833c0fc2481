#include "runner/relay/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>
#include <unistd.h>

#include "common/base.h"

enum {
    CHUNK_BYTES = 32 * 1024
};

struct side {
    int socket;
    SSL *tls;
    short awaited; /* the events that its stalled transfers need */
};

struct flow {
    struct side *from;
    struct side *to;
    char bytes[CHUNK_BYTES];
    size_t start;
    size_t end;
};

/* Returns the bytes moved: 0 when it has to wait, and -1 when the connection is over. */
static ssize_t transfer(struct side *side, bool writing, char *bytes, size_t length)
{
    if (!side->tls) {
        ssize_t moved =
            writing ? write(side->socket, bytes, length) : read(side->socket, bytes, length);
        if (moved >= 0 || errno != EAGAIN)
            return moved > 0 ? moved : -1;
        side->awaited |= writing ? POLLOUT : POLLIN;
        return 0;
    }
    ERR_clear_error();
    int moved = writing ? SSL_write(side->tls, bytes, (int)length)
                        : SSL_read(side->tls, bytes, (int)length);
    int need = SSL_get_error(side->tls, moved);
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return moved > 0 ? moved : -1;
    side->awaited |= need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    return 0;
}

/* Reads only when all that it read before is delivered, so a slow reader slows the writer. */
static ssize_t advance(struct flow *flow)
{
    if (flow->start < flow->end) {
        ssize_t moved =
            transfer(flow->to, true, flow->bytes + flow->start, flow->end - flow->start);
        flow->start += moved > 0 ? (size_t)moved : 0;
        return moved;
    }
    ssize_t moved = transfer(flow->from, false, flow->bytes, sizeof flow->bytes);
    flow->start = 0;
    flow->end = moved > 0 ? (size_t)moved : 0;
    return moved;
}

/* A side that nothing waits for is left out, or its hang-up would end every wait at once. */
static struct pollfd watch_side(const struct side *side)
{
    return (struct pollfd){.fd = side->awaited ? side->socket : -1, .events = side->awaited};
}

void tunnel_run(int client, int server, SSL *tls)
{
    struct side inside = {.socket = client};
    struct side outside = {.socket = server, .tls = tls};
    struct flow up = {.from = &inside, .to = &outside};
    struct flow down = {.from = &outside, .to = &inside};
    if (fcntl(client, F_SETFL, O_NONBLOCK) != 0 || fcntl(server, F_SETFL, O_NONBLOCK) != 0)
        return;
    for (;;) {
        inside.awaited = outside.awaited = 0;
        ssize_t sent = advance(&up);
        ssize_t received = advance(&down);
        if (sent < 0 || received < 0)
            return;
        struct pollfd watched[] = {watch_side(&inside), watch_side(&outside)};
        if (sent == 0 && received == 0)
            poll(watched, COUNT_OF(watched), -1);
    }
}
