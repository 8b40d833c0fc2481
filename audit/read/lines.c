#include "audit/read/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/timestamp.h"
#include "common/clock.h"

enum {
    LONGEST_LINE = 1024 * 1024 * 1024,
    WRITE_IN_PROGRESS_US = 50 * 1000,
};

static bool stat_file(const struct lines *lines, int64_t number, struct stat *status)
{
    AUTO_FREE char *path = layout_file(lines->chain, number, LAYOUT_RECORDS);
    return fstatat(lines->state, path, status, 0) == 0;
}

static void start_file(struct lines *lines, int64_t number)
{
    lines->number = number;
    lines->line_number = 0;
    lines->offset = 0;
    lines->used = 0;
    buf_truncate(&lines->text, 0);
}

bool lines_refresh(struct lines *lines)
{
    struct stat status;
    if (!layout_scan_chain(lines->state, lines->chain, 0, &lines->files))
        return errno == ENOENT;
    lines->newest_size = stat_file(lines, lines->files.newest, &status) ? status.st_size : 0;
    if (lines->number < lines->files.oldest || lines->number <= lines->files.expired)
        start_file(lines, lines->files.oldest > lines->files.expired ? lines->files.oldest
                                                                     : lines->files.expired + 1);
    return true;
}

bool lines_open(struct lines *lines, int state, const char *chain, size_t chunk)
{
    *lines = (struct lines){.state = state, .chain = chain, .chunk = chunk};
    return lines_refresh(lines);
}

void lines_close(struct lines *lines)
{
    buf_free(&lines->text);
}

void lines_skip_before(struct lines *lines, int64_t wall_us)
{
    const int64_t clock_slack_us = 60 * SECOND_US;
    struct stat status;
    while (lines->number < lines->files.newest && stat_file(lines, lines->number, &status) &&
           status.st_mtime < (wall_us - clock_slack_us) / SECOND_US)
        start_file(lines, lines->number + 1);
}

/* Returns how many bytes it added, or -1. A file that has gone is empty. */
static ssize_t read_more(struct lines *lines)
{
    buf_drop_front(&lines->text, lines->used);
    lines->used = 0;
    size_t wanted = lines->text.length > lines->chunk / 2 ? lines->text.length + lines->chunk
                                                          : lines->chunk - lines->text.length;
    if (lines->number >= lines->files.newest) {
        int64_t left =
            lines->number == lines->files.newest ? lines->newest_size - lines->offset : 0;
        if (left <= 0)
            return 0;
        wanted = (size_t)left < wanted ? (size_t)left : wanted;
    }
    if (lines->text.length > LONGEST_LINE) {
        errno = EFBIG;
        return -1;
    }
    AUTO_FREE char *path = layout_file(lines->chain, lines->number, LAYOUT_RECORDS);
    AUTO_CLOSE int file = openat(lines->state, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT ? 0 : -1;
    ssize_t got = pread(file, buf_reserve(&lines->text, wanted), wanted, lines->offset);
    buf_commit(&lines->text, got > 0 ? (size_t)got : 0);
    lines->offset += got > 0 ? got : 0;
    return got;
}

/* A reader can catch a live writer in the middle of a write(). */
static bool is_still_growing(const struct lines *lines)
{
    struct stat status;
    if (!stat_file(lines, lines->number, &status))
        return false;
    if (status.st_size == lines->offset && status.st_mtime + 2 > clock_wall_us() / SECOND_US)
        usleep(WRITE_IN_PROGRESS_US);
    return stat_file(lines, lines->number, &status) && status.st_size > lines->offset;
}

static void take_line(struct lines *lines, size_t length, size_t taken, struct line *line)
{
    *line = (struct line){lines->text.data + lines->used, length};
    lines->used += taken;
    lines->line_number++;
}

static bool move_to_next_file(struct lines *lines)
{
    struct stat status;
    struct chain_files later = {.oldest = lines->number + 1};
    if (!stat_file(lines, later.oldest, &status) &&
        !layout_scan_chain(lines->state, lines->chain, lines->number, &later))
        return false;
    start_file(lines, later.oldest ? later.oldest : lines->files.newest);
    return true;
}

enum line_kind lines_next(struct lines *lines, struct line *line)
{
    for (;;) {
        size_t left = lines->text.length - lines->used;
        const char *start = left ? lines->text.data + lines->used : "";
        const char *newline = memchr(start, '\n', left);
        if (newline) {
            take_line(lines, (size_t)(newline - start), (size_t)(newline - start) + 1, line);
            return LINE_WHOLE;
        }
        ssize_t got = read_more(lines);
        if (got < 0)
            return LINE_FAILED;
        if (got > 0)
            continue;

        bool is_newest = lines->number >= lines->files.newest;
        if (left && is_newest && (lines->stop_at_torn_end || is_still_growing(lines)))
            return LINE_END;
        if (left) {
            take_line(lines, left, left, line);
            return LINE_TORN;
        }
        if (is_newest) {
            buf_free(&lines->text);
            return LINE_END;
        }
        if (!move_to_next_file(lines))
            return LINE_FAILED;
    }
}
