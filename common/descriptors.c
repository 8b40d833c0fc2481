#include "common/descriptors.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct control {
    alignas(struct cmsghdr) char bytes[CMSG_SPACE(sizeof(int) * DESCRIPTORS_MAX)];
};

bool descriptors_send(int connection, const void *bytes, size_t length,
                      const struct descriptors *descriptors)
{
    struct control control = {0};
    struct iovec part = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (descriptors && descriptors->count > 0) {
        size_t size = sizeof(int) * descriptors->count;
        message.msg_control = control.bytes;
        message.msg_controllen = CMSG_SPACE(size);
        struct cmsghdr *header = (struct cmsghdr *)control.bytes;
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(size);
        memcpy(CMSG_DATA(header), descriptors->items, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) >= 0;
}

ssize_t descriptors_receive(int connection, void *bytes, size_t size,
                            struct descriptors *descriptors)
{
    struct control control;
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    descriptors->count = 0;
    ssize_t length = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC));
    if (length < 0)
        return -1;

    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        descriptors->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(descriptors->items, CMSG_DATA(header), descriptors->count * sizeof(int));
    }
    if (!(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return length;
    descriptors_close(descriptors);
    errno = message.msg_flags & MSG_TRUNC ? EMSGSIZE : EMFILE;
    return -1;
}

void descriptors_close(struct descriptors *descriptors)
{
    while (descriptors->count > 0)
        close_at(&descriptors->items[--descriptors->count]);
}

int descriptors_take(struct descriptors *descriptors, size_t index)
{
    int taken = descriptors->items[index];
    descriptors->items[index] = descriptors->items[--descriptors->count];
    return taken;
}

int descriptors_take_bound(struct descriptors *descriptors, const struct sockaddr *address,
                           socklen_t length)
{
    for (size_t i = 0; descriptors && i < descriptors->count; i++) {
        struct sockaddr_storage bound = {0};
        socklen_t size = sizeof bound;
        if (getsockname(descriptors->items[i], (struct sockaddr *)&bound, &size) == 0 &&
            memcmp(&bound, address, length) == 0)
            return descriptors_take(descriptors, i);
    }
    return -1;
}
