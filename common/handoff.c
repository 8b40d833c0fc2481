#include "common/handoff.h"

#include <errno.h>
#include <fcntl.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/cursor.h"
#include "common/file.h"

/* The message: version, may_write, started_us, tenant, run. The listeners ride beside it. */
enum {
    MESSAGE_VERSION = 1,
    MESSAGE_MAX_BYTES = 512
};

struct control {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int) * HANDOFF_MAX_LISTENERS)];
};

/* A path too long for a socket address is reached through the open folder instead. */
static struct sockaddr_un address_in(int folder, const char *state_dir, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t room = sizeof address.sun_path;
    if ((size_t)snprintf(address.sun_path, room, "%s/%s", state_dir, name) >= room)
        snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", folder, name);
    return address;
}

static int connect_to(const struct sockaddr_un *address, int flags)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (connection < 0 ||
        connect(connection, (const struct sockaddr *)address, sizeof *address) == 0)
        return connection;
    close_at(&connection);
    return -1;
}

static bool bind_in_folder(int listener, const char *state_dir, const char *name)
{
    /* The lock keeps two starting processes from each taking the other's socket for stale. */
    AUTO_CLOSE int folder = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX) != 0)
        return false;
    struct sockaddr_un address = address_in(folder, state_dir, name);
    AUTO_CLOSE int probe = connect_to(&address, SOCK_NONBLOCK);
    if (probe >= 0 || errno == EAGAIN) {
        errno = EADDRINUSE;
        return false;
    }
    if (errno == ECONNREFUSED)
        unlinkat(folder, name, 0);
    return bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener, SOMAXCONN) == 0;
}

int handoff_listen(const char *state_dir, const char *name, struct error *error)
{
    if (!file_make_private_folder(state_dir, error))
        return -1;
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && fchmod(listener, 0600) == 0 && bind_in_folder(listener, state_dir, name))
        return listener;
    error_errno(error, "cannot listen on %s/%s", state_dir, name);
    close_at(&listener);
    return -1;
}

int handoff_connect(const char *state_dir, const char *name, struct error *error)
{
    int connection = -1;
    AUTO_CLOSE int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        struct sockaddr_un address = address_in(folder, state_dir, name);
        connection = connect_to(&address, 0);
    }
    if (connection < 0)
        error_errno(error, "cannot connect to %s/%s", state_dir, name);
    return connection;
}

bool handoff_send(int connection, const struct handoff *handoff, struct error *error)
{
    if (handoff->listener_count == 0 || handoff->listener_count > HANDOFF_MAX_LISTENERS)
        return error_set(error, "a handoff carries 1 to %d listeners", HANDOFF_MAX_LISTENERS);

    AUTO_BUF struct buf body = {0};
    buf_add_byte(&body, MESSAGE_VERSION);
    buf_add_byte(&body, handoff->may_write);
    buf_add_u32(&body, (uint32_t)((uint64_t)handoff->started_us >> 32));
    buf_add_u32(&body, (uint32_t)handoff->started_us);
    buf_add(&body, handoff->tenant, strlen(handoff->tenant) + 1);
    buf_add(&body, handoff->run, strlen(handoff->run) + 1);

    size_t size = sizeof(int) * handoff->listener_count;
    struct control control = {0};
    struct iovec part = {body.data, body.length};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = CMSG_SPACE(size)};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    header->cmsg_len = CMSG_LEN(size);
    memcpy(CMSG_DATA(header), handoff->listeners, size);

    if (TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) < 0)
        return error_errno(error, "cannot hand over the sandbox's listeners");
    return true;
}

static bool read_text(struct cursor *cursor, char *out, size_t size)
{
    return (size_t)snprintf(out, size, "%s", cursor_text(cursor)) < size;
}

static bool decode(const char *bytes, size_t length, struct handoff *handoff)
{
    struct cursor cursor = cursor_over(bytes, length);
    if (cursor_u8(&cursor) != MESSAGE_VERSION)
        return false;
    handoff->may_write = cursor_u8(&cursor) == 1;
    uint64_t high = cursor_u32(&cursor);
    handoff->started_us = (int64_t)(high << 32 | cursor_u32(&cursor));
    return read_text(&cursor, handoff->tenant, sizeof handoff->tenant) &&
           read_text(&cursor, handoff->run, sizeof handoff->run) && cursor_done(&cursor) &&
           handoff->tenant[0] && handoff->listener_count > 0;
}

bool handoff_receive(int connection, struct handoff *handoff, struct error *error)
{
    *handoff = (struct handoff){0};
    char body[MESSAGE_MAX_BYTES];
    struct control control;
    struct iovec part = {body, sizeof body};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return error_errno(error, "cannot receive a sandbox's listeners");

    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        handoff->listener_count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(handoff->listeners, CMSG_DATA(header), handoff->listener_count * sizeof(int));
    }
    if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) && decode(body, (size_t)length, handoff))
        return true;

    while (handoff->listener_count > 0)
        close(handoff->listeners[--handoff->listener_count]);
    if (length == 0)
        return error_set(error, "the runner left without handing over its listeners");
    if (message.msg_flags & MSG_CTRUNC)
        return error_set(error, "no room for a sandbox's listeners; raise the open-file limit");
    return error_set(error, "a runner sent a handoff that this release cannot read");
}
