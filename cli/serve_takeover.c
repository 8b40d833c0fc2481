/*
 * Guarantees that the listening sockets, and with them the clients' logins, go only to a process of
 * the same user, who can read the signing keys anyway.
 *
 * A socket in state_dir is tempting, but replicas on other hosts share that folder. An abstract one
 * reaches exactly as far as a port does. It has no mode, so each side checks who the other is.
 */
#include "cli/serve_takeover.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buf.h"
#include "common/cursor.h"
#include "proxy/base/note.h"

enum {
    OFFER = 'L', /* with the takeover's own listener, and then the others */
    PATIENCE_MS = 30 * 1000
};

static struct sockaddr_un address_of(const struct config *config)
{
    struct stat folder = {0};
    stat(config->state_dir, &folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "rowfence/%jx/%jx/%.60s",
             (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino, config->proxy.listen);
    return address;
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static bool is_same_user(int connection, pid_t *pid)
{
    struct ucred peer = {0};
    bool known =
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    *pid = peer.pid;
    return known && peer.uid == geteuid();
}

static bool await(int connection, short event)
{
    return poll(&(struct pollfd){connection, event, 0}, 1, PATIENCE_MS) > 0;
}

static void forget(int *descriptor)
{
    close_at(descriptor);
    *descriptor = -1;
}

bool takeover_ask(struct takeover *takeover, const struct config *config,
                  struct descriptors *listeners, struct error *error)
{
    struct sockaddr_un address = address_of(config);
    pid_t pid;
    char kind = 0;
    takeover->predecessor = new_socket();
    if (connect(takeover->predecessor, (struct sockaddr *)&address, sizeof address) == 0 &&
        is_same_user(takeover->predecessor, &pid)) {
        if (!await(takeover->predecessor, POLLIN))
            return error_set(error, "the rowfence that listens on %s does not answer; stop it",
                             config->proxy.listen);
        /* One that is stopping hangs up instead. */
        if (descriptors_receive(takeover->predecessor, &kind, 1, listeners) == 1 && kind == OFFER &&
            listeners->count) {
            takeover->listener = descriptors_take(listeners, 0);
            return true;
        }
    }
    forget(&takeover->predecessor);
    return true;
}

void takeover_finish(struct takeover *takeover, const struct config *config)
{
    if (takeover->predecessor >= 0) {
        char answer;
        takeover_tell(takeover, TAKEOVER_READY, config->path);
        if (await(takeover->predecessor, POLLIN))
            recv(takeover->predecessor, &answer, 1, 0);
        return;
    }
    struct sockaddr_un address = address_of(config);
    takeover->listener = new_socket();
    if (bind(takeover->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(takeover->listener, SOMAXCONN) != 0) {
        note("no new rowfence will be able to take over from this one: %s", strerror(errno));
        forget(&takeover->listener);
    }
}

void takeover_tell(const struct takeover *takeover, enum takeover_order order, const char *path)
{
    if (takeover->predecessor < 0)
        return;
    AUTO_FREE char *message = xasprintf("%c%s", (char)order, path ? path : "");
    while (!descriptors_send(takeover->predecessor, message, strlen(message) + 1, NULL)) {
        if (errno != EAGAIN || !await(takeover->predecessor, POLLOUT)) {
            shutdown(takeover->predecessor, SHUT_RDWR);
            return;
        }
    }
}

void takeover_pass_on_cancel(void *takeover, uint64_t key, int sender)
{
    AUTO_BUF struct buf message = {0};
    buf_add_byte(&message, TAKEOVER_CANCEL);
    buf_add_u64(&message, key);
    (void)!descriptors_send(((const struct takeover *)takeover)->predecessor, message.data,
                            message.length, &(struct descriptors){{sender}, sender >= 0});
}

void takeover_offer(struct takeover *takeover, struct descriptors listeners)
{
    const char kind = OFFER;
    listeners.items[listeners.count++] = listeners.items[0];
    listeners.items[0] = takeover->listener;
    takeover->successor = accept4(takeover->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (!is_same_user(takeover->successor, &takeover->successor_pid) ||
        !descriptors_send(takeover->successor, &kind, 1, &listeners))
        forget(&takeover->successor);
}

void takeover_receive(struct takeover *takeover, struct takeover_message *message)
{
    char bytes[1 + sizeof message->path];
    struct descriptors sent;
    ssize_t length = descriptors_receive(takeover->successor, bytes, sizeof bytes, &sent);
    *message = (struct takeover_message){.sender = -1};
    if (length == 0 || (length < 0 && errno == ECONNRESET)) {
        forget(&takeover->successor);
        message->order = TAKEOVER_GONE;
    }
    if (length <= 0)
        return;
    struct cursor cursor = cursor_over(bytes, (size_t)length);
    message->order = cursor_u8(&cursor);
    if (message->order == TAKEOVER_CANCEL) {
        message->key = cursor_u64(&cursor);
        message->sender = sent.count ? descriptors_take(&sent, 0) : -1;
    } else {
        snprintf(message->path, sizeof message->path, "%s", cursor_text(&cursor));
    }
    descriptors_close(&sent);
}

/* See sd_notify(3). */
static void name_main_process(pid_t pid)
{
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    AUTO_CLOSE int manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    AUTO_FREE char *news = xasprintf("MAINPID=%d", (int)pid);
    if (sendto(manager, news, strlen(news), 0, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name))) < 0)
        note("cannot tell systemd of the new process: %s", strerror(errno));
}

void takeover_confirm(struct takeover *takeover)
{
    const char answer = TAKEOVER_RETIRED;
    name_main_process(takeover->successor_pid);
    (void)!descriptors_send(takeover->successor, &answer, 1, NULL);
}

void takeover_stop_listening(struct takeover *takeover)
{
    forget(&takeover->listener);
}

/* An orphan becomes the service manager's child, which then sees how it ends. */
void takeover_spawn(const char *program, const char *config_path)
{
    static const char complaint[] = "rowfence: cannot start the new program\n";
    const char *const words[] = {"rowfence", "serve", "--config", config_path, NULL};
    pid_t middle = fork();
    if (middle == 0) {
        pid_t orphan = fork();
        if (orphan == 0)
            execv(program, (char **)words);
        if (orphan <= 0)
            (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
        _exit(EXIT_SUCCESS);
    }
    if (middle < 0)
        note("cannot start the new program: %s", strerror(errno));
    else
        waitpid(middle, NULL, 0);
}
