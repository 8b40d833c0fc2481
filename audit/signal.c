#include "audit/signal.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>

enum {
    LONGEST_TEXT = 255,
    MOST_WAITING_BYTES = 16 * 1024 * 1024,
    CLOSING_WAIT_US = 200 * 1000,
};

/* Signals stay on one host, so this is copied as it is. Two texts follow it. */
struct __attribute__((packed)) header {
    uint8_t kind;
    uint8_t verdict;
    uint8_t flags;
    int64_t amount;
    int64_t duration_us;
};

static struct {
    pthread_mutex_t lock;
    unsigned openers;
    struct buf signals;
} inbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

static char *put_text(char *room, const char *text)
{
    if (text)
        room = mempcpy(room, text, strnlen(text, LONGEST_TEXT));
    *room = '\0';
    return room + 1;
}

void signal_encode(const struct signal *signal, struct buf *out)
{
    struct header header = {signal->kind, signal->verdict, signal->flags, signal->amount,
                            signal->duration_us};
    char *room = buf_reserve(out, sizeof header + 2 * (LONGEST_TEXT + 1));
    char *end = mempcpy(room, &header, sizeof header);
    end = put_text(put_text(end, signal->tenant), signal->detail);
    buf_commit(out, (size_t)(end - room));
}

bool signal_decode(struct cursor *cursor, struct signal *signal)
{
    struct header header;
    const char *bytes = cursor_bytes(cursor, sizeof header);
    if (!bytes)
        return false;
    memcpy(&header, bytes, sizeof header);
    *signal = (struct signal){.kind = header.kind,
                              .verdict = header.verdict,
                              .flags = header.flags,
                              .amount = header.amount,
                              .duration_us = header.duration_us};
    signal->tenant = cursor_text(cursor);
    signal->detail = cursor_text(cursor);
    return !cursor->failed;
}

struct sockaddr_un signal_address(int state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SIGNAL_SOCKET, state);
    return address;
}

static bool deliver_in_process(const struct buf *signals)
{
    pthread_mutex_lock(&inbox.lock);
    bool open = inbox.openers > 0;
    if (open && inbox.signals.length < MOST_WAITING_BYTES)
        buf_add(&inbox.signals, signals->data, signals->length);
    pthread_mutex_unlock(&inbox.lock);
    return open;
}

/* How many bytes of whole signals fit in one datagram. */
static size_t datagram_length(const struct buf *signals)
{
    if (signals->length <= SIGNAL_MAX_DATAGRAM)
        return signals->length;
    struct cursor cursor = cursor_over(signals->data, SIGNAL_MAX_DATAGRAM);
    size_t length = 0;
    for (struct signal signal; signal_decode(&cursor, &signal);)
        length = SIGNAL_MAX_DATAGRAM - cursor.left;
    return length;
}

static void send_datagrams(struct signal_outbox *outbox, int state, int flags)
{
    if (outbox->socket < 0)
        outbox->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address = signal_address(state);
    while (outbox->signals.length) {
        size_t length = datagram_length(&outbox->signals);
        if (sendto(outbox->socket, outbox->signals.data, length, flags | MSG_NOSIGNAL,
                   (struct sockaddr *)&address, sizeof address) >= 0)
            buf_drop_front(&outbox->signals, length);
        else if (errno == EAGAIN && outbox->signals.length < MOST_WAITING_BYTES)
            return;
        else
            buf_truncate(&outbox->signals, 0); /* no monitor is running */
    }
}

void signal_send(struct signal_outbox *outbox, int state)
{
    if (!outbox->signals.length)
        return;
    if (deliver_in_process(&outbox->signals))
        buf_truncate(&outbox->signals, 0);
    else
        send_datagrams(outbox, state, MSG_DONTWAIT);
}

void signal_outbox_close(struct signal_outbox *outbox, int state)
{
    const struct timeval wait = {.tv_usec = CLOSING_WAIT_US};
    if (outbox->signals.length &&
        setsockopt(outbox->socket, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait) == 0)
        send_datagrams(outbox, state, 0);
    close_at(&outbox->socket);
    buf_free(&outbox->signals);
}

void signal_inbox_open(void)
{
    pthread_mutex_lock(&inbox.lock);
    inbox.openers++;
    pthread_mutex_unlock(&inbox.lock);
}

void signal_inbox_close(void)
{
    pthread_mutex_lock(&inbox.lock);
    if (--inbox.openers == 0)
        buf_free(&inbox.signals);
    pthread_mutex_unlock(&inbox.lock);
}

void signal_inbox_take(struct buf *signals)
{
    buf_truncate(signals, 0);
    pthread_mutex_lock(&inbox.lock);
    struct buf arrived = inbox.signals;
    inbox.signals = *signals;
    pthread_mutex_unlock(&inbox.lock);
    *signals = arrived;
}
