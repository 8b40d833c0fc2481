/*
 * rowfence-planner: the only program that runs the SQL parser. It is started with no environment
 * and one socket, and confines itself before it reads any tenant's text.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/cursor.h"
#include "common/file.h"
#include "proxy/rewriters/program/confine.h"
#include "proxy/rewriters/protocol.h"
#include "rewrite/rewrite.h"

enum {
    READ_BYTES = 64 * 1024,
    GUARD_BYTES = 1024 * 1024,
    KEPT_STACK_BYTES = 4 * 1024 * 1024,
    KEPT_HEAP_BYTES = 4 * 1024 * 1024,
    HEAVY_REQUEST_US = 50 * 1000,
};

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer's own cap stands in for the memory limit, and an overflow stays a plain crash. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's name
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "mmap_limit_mb=4096:quarantine_size_mb=16:malloc_context_size=4:handle_segv=0:symbolize="
           "0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif

/* The rewriter pool waits for each reply, so no read reaches into a later frame. */
static bool read_frame(struct buf *frame)
{
    buf_truncate(frame, 0);
    for (;;) {
        ssize_t got =
            TEMP_FAILURE_RETRY(read(STDIN_FILENO, buf_reserve(frame, READ_BYTES), READ_BYTES));
        if (got <= 0)
            return false;
        buf_commit(frame, (size_t)got);
        struct cursor cursor = cursor_over(frame->data, frame->length);
        if (cursor_u32(&cursor) == cursor.left && !cursor.failed)
            break;
    }
    buf_drop_front(frame, FRAME_HEADER_BYTES);
    return true;
}

static bool write_frame(const void *bytes, size_t length)
{
    AUTO_BUF struct buf frame = {0};
    buf_add_u32(&frame, (uint32_t)length);
    buf_add(&frame, bytes, length);
    return file_write_all(STDIN_FILENO, frame.data, frame.length);
}

static struct rewriter *start(struct error *error)
{
    static struct buf rules; /* the ruleset points into them */
    if (!read_frame(&rules)) {
        error_set(error, "got no rules");
        return NULL;
    }
    const struct ruleset *ruleset = rules_decode(&rules, error);
    if (!ruleset || !confine_process((size_t)REWRITER_MEMORY_MB << 20, error))
        return NULL;
    return rewriter_new(ruleset);
}

static bool answer(struct rewriter *rewriter, const struct buf *frame)
{
    struct rewrite_request request;
    if (!protocol_read_request(frame, &request))
        return false;
    AUTO_BUF struct buf reply = {0};
    struct template *template = rewriter_rewrite(rewriter, &request);
    template_encode(template, &reply);
    template_release(template);
    return write_frame(reply.data, reply.length);
}

static void *serve(void *stack)
{
    struct error error;
    struct rewriter *rewriter = start(&error);
    const char *complaint = rewriter ? "" : error.message;
    if (!write_frame(complaint, strlen(complaint)) || !rewriter)
        _exit(EXIT_FAILURE);

    for (struct buf frame = {0}; read_frame(&frame);) {
        int64_t started_us = clock_steady_us();
        if (!answer(rewriter, &frame))
            _exit(EXIT_FAILURE);
        if (clock_steady_us() - started_us > HEAVY_REQUEST_US) {
            buf_free(&frame);
            malloc_trim(KEPT_HEAP_BYTES);
            madvise(stack, REWRITE_STACK_BYTES, MADV_DONTNEED);
        }
    }
    _exit(EXIT_SUCCESS);
}

/* From the lowest address: a guard, the deep part that serve() gives back, the part it keeps. */
static bool serve_on_deep_stack(void)
{
    size_t size = (size_t)REWRITE_STACK_BYTES + KEPT_STACK_BYTES;
    char *guard = mmap(NULL, GUARD_BYTES + size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE) != 0)
        return false;
    pthread_attr_t attributes;
    pthread_t thread;
    char *stack = guard + GUARD_BYTES;
    return pthread_attr_init(&attributes) == 0 &&
           pthread_attr_setstack(&attributes, stack, size) == 0 &&
           pthread_create(&thread, &attributes, serve, stack) == 0 &&
           pthread_join(thread, NULL) == 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1 || isatty(STDIN_FILENO)) {
        fputs(REWRITER_PROGRAM " is started by rowfence; see `rowfence rewrite --help`\n", stderr);
        return 2;
    }
    close(REWRITER_PROGRAM_DESCRIPTOR);
    prctl(PR_SET_NAME, REWRITER_PROGRAM);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a stalled parser would not notice the socket closing */

    /* One heap, whose top is not handed back and faulted in again for every statement. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
    return serve_on_deep_stack() ? EXIT_SUCCESS : EXIT_FAILURE;
}
