#include "runner/host/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    BACKGROUND_PAUSE_MS = 200,
    NULL_DEVICE_MINOR = 3,
};

/* The runner's streams may have been left non-blocking by whoever shares them. */
static bool deliver(int to, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(to, bytes, length);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = to, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            bytes += written;
            length -= (size_t)written;
        }
    }
    return true;
}

static void *pump_output(void *argument)
{
    struct pump *pump = argument;
    struct streams *streams = pump->streams;
    char chunk[CHUNK_BYTES];
    for (ssize_t length;
         (length = TEMP_FAILURE_RETRY(read(pump->from, chunk, sizeof chunk))) > 0;) {
        int64_t room = streams->limit - atomic_fetch_add(&streams->written, length);
        if (length > room) {
            eventfd_write(streams->overflow, 1);
            length = room > 0 ? room : 0;
        }
        if (!deliver(pump->to, chunk, (size_t)length))
            break;
    }
    /* If the reader has left, the command now learns of it as in any pipeline. */
    close(pump->from);
    return NULL;
}

/* Runs detached, since a read that another reader got to first cannot be called off. */
static void *pump_input(void *argument)
{
    AUTO_FREE int *destination = argument;
    AUTO_CLOSE int to = *destination;
    struct pollfd watched[] = {{.fd = to}, {.fd = STDIN_FILENO, .events = POLLIN}};
    char chunk[CHUNK_BYTES];
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[0].revents) {
        ssize_t length = read(STDIN_FILENO, chunk, sizeof chunk);
        if (length < 0 && errno == EIO && isatty(STDIN_FILENO))
            poll(watched, 1, BACKGROUND_PAUSE_MS); /* the terminal is another job's for now */
        else if (length < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        else if (length <= 0 || !deliver(to, chunk, (size_t)length))
            break;
    }
    return NULL;
}

static bool outputs_are_one_file(void)
{
    struct stat output;
    struct stat errors;
    return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
           output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

static bool open_stream(struct streams *streams, int stream, uid_t owner)
{
    /* One pipe for both keeps their lines in order. */
    if (stream == STDERR_FILENO && outputs_are_one_file()) {
        streams->inside[stream] = fcntl(streams->inside[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
        return streams->inside[stream] >= 0;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    bool is_input = stream == STDIN_FILENO;
    streams->inside[stream] = ends[is_input ? 0 : 1];
    streams->pumps[stream].from = is_input ? stream : ends[0];
    streams->pumps[stream].to = is_input ? ends[1] : stream;
    /* Only its owner can open a pipe again as /dev/stdout. A bad owner is reported by the map. */
    return fchown(ends[0], owner, (gid_t)-1) == 0 || errno == EINVAL || errno == EPERM;
}

bool streams_open(struct streams *streams, int64_t limit, uid_t owner, struct error *error)
{
    *streams = (struct streams){.limit = limit, .overflow = eventfd(0, EFD_CLOEXEC)};
    bool opened = streams->overflow >= 0;
    for (int i = 0; i < STREAM_COUNT; i++) {
        streams->inside[i] = -1;
        streams->pumps[i] = (struct pump){streams, .from = -1, .to = -1};
        opened = opened && open_stream(streams, i, owner);
    }
    return opened || error_errno(error, "cannot make pipes for the standard streams");
}

void streams_hand_over(struct streams *streams)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        close_at(&streams->inside[i]);
        streams->inside[i] = -1;
    }
}

void streams_watch(const struct streams *streams, struct pollfd *watched)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        const struct pump *pump = &streams->pumps[i];
        watched[i] = (struct pollfd){.fd = pump->started ? -1 : pump->from, .events = POLLIN};
    }
}

static void retire(struct pump *pump)
{
    close_at(pump->from == STDIN_FILENO ? &pump->to : &pump->from);
    *pump = (struct pump){.from = -1, .to = -1};
}

static bool is_null_device(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode) &&
           status.st_rdev == makedev(MEM_MAJOR, NULL_DEVICE_MINOR);
}

/* Returns an errno. */
static int start_pump(struct pump *pump)
{
    if (pump->from != STDIN_FILENO)
        return pthread_create(&pump->thread, NULL, pump_output, pump);
    int *destination = xmalloc(sizeof *destination);
    *destination = pump->to;
    int cause = pthread_create(&pump->thread, NULL, pump_input, destination);
    if (cause != 0)
        free_at(&destination);
    return cause != 0 ? cause : pthread_detach(pump->thread);
}

bool streams_advance(struct streams *streams, const struct pollfd *watched, struct error *error)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        struct pump *pump = &streams->pumps[i];
        if (!watched[i].revents)
            continue;
        if (!(watched[i].revents & POLLIN) || (i == STDIN_FILENO && is_null_device(i))) {
            retire(pump);
            continue;
        }
        int cause = start_pump(pump);
        if (cause != 0)
            return error_set(error, "cannot start a thread: %s", strerror(cause));
        pump->started = true;
    }
    return true;
}

bool streams_drain(struct streams *streams, int patience_s)
{
    struct error ignored; /* streams_finish() copies what gets no thread */
    struct pollfd watched[STREAM_COUNT];
    streams_watch(streams, watched);
    watched[STDIN_FILENO].fd = -1;
    if (poll(watched, STREAM_COUNT, 0) < 0 || !streams_advance(streams, watched, &ignored))
        return false;

    struct timespec deadline = {.tv_sec = time(NULL) + patience_s + 1};
    for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++) {
        struct pump *pump = &streams->pumps[i];
        if (!pump->started)
            continue;
        if (pthread_timedjoin_np(pump->thread, NULL, &deadline) != 0)
            return false;
        *pump = (struct pump){.from = -1, .to = -1};
    }
    return true;
}

void streams_finish(struct streams *streams)
{
    streams_hand_over(streams);
    if (!streams->pumps[STDIN_FILENO].started)
        retire(&streams->pumps[STDIN_FILENO]);
    for (int i = STDOUT_FILENO; i < STREAM_COUNT; i++) {
        struct pump *pump = &streams->pumps[i];
        if (pump->started)
            pthread_join(pump->thread, NULL);
        else if (pump->from >= 0)
            pump_output(pump);
    }
    close_at(&streams->overflow);
}
