#include "common/handoff.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/cursor.h"
#include "common/descriptors.h"
#include "common/file.h"

/* The message: version, may_write, started_us, tenant, run, claims. Listeners ride beside it. */
enum {
    MESSAGE_VERSION = 1,
    MESSAGE_MAX_BYTES = 512 + CLAIM_LIST_MAX_BYTES
};

static_assert((int)HANDOFF_MAX_LISTENERS <= (int)DESCRIPTORS_MAX, "one message carries them all");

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

void handoff_set_claims(struct handoff *handoff, struct claim_list claims)
{
    assert(claims.length <= sizeof handoff->claims);
    handoff->claims_length = claims.length;
    if (claims.length)
        memcpy(handoff->claims, claims.bytes, claims.length);
}

struct claim_list handoff_claims(const struct handoff *handoff)
{
    return (struct claim_list){handoff->claims, handoff->claims_length};
}

bool handoff_send(int connection, const struct handoff *handoff, struct error *error)
{
    if (handoff->listener_count == 0 || handoff->listener_count > HANDOFF_MAX_LISTENERS)
        return error_set(error, "a handoff carries 1 to %d listeners", HANDOFF_MAX_LISTENERS);

    AUTO_BUF struct buf body = {0};
    buf_add_byte(&body, MESSAGE_VERSION);
    buf_add_byte(&body, handoff->may_write);
    buf_add_u64(&body, (uint64_t)handoff->started_us);
    buf_add(&body, handoff->tenant, strlen(handoff->tenant) + 1);
    buf_add(&body, handoff->run, strlen(handoff->run) + 1);
    buf_add(&body, handoff->claims, handoff->claims_length);

    struct descriptors listeners = {.count = handoff->listener_count};
    memcpy(listeners.items, handoff->listeners, listeners.count * sizeof(int));
    return descriptors_send(connection, body.data, body.length, &listeners) ||
           error_errno(error, "cannot hand over the sandbox's listeners");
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
    handoff->started_us = (int64_t)cursor_u64(&cursor);
    if (!read_text(&cursor, handoff->tenant, sizeof handoff->tenant) ||
        !read_text(&cursor, handoff->run, sizeof handoff->run) || cursor.failed)
        return false;
    struct claim_list claims = {cursor.next, cursor.left};
    struct error ignored;
    if (!claim_list_check(claims, &ignored))
        return false;
    handoff_set_claims(handoff, claims);
    return true;
}

bool handoff_receive(int connection, struct handoff *handoff, struct error *error)
{
    *handoff = (struct handoff){0};
    char body[MESSAGE_MAX_BYTES];
    struct descriptors listeners;
    ssize_t length = descriptors_receive(connection, body, sizeof body, &listeners);
    if (length < 0 && errno == EMFILE)
        return error_set(error, "no room for a sandbox's listeners; raise the open-file limit");
    if (length < 0 && errno != EMSGSIZE)
        return error_errno(error, "cannot receive a sandbox's listeners");

    if (length > 0 && listeners.count > 0 && listeners.count <= HANDOFF_MAX_LISTENERS &&
        decode(body, (size_t)length, handoff)) {
        handoff->listener_count = listeners.count;
        memcpy(handoff->listeners, listeners.items, listeners.count * sizeof(int));
        return true;
    }
    descriptors_close(&listeners);
    if (length == 0)
        return error_set(error, "the runner left without handing over its listeners");
    return error_set(error, "a runner sent a handoff that this release cannot read");
}
