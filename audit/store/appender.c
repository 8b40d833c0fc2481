#include "audit/store/appender.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/store/layout.h"
#include "audit/timestamp.h"
#include "common/clock.h"

enum {
    ATTEMPTS_IN_ORDER = 8,
    MOST_ATTEMPTS = 40,
};

enum claim {
    CLAIM_HELD,
    CLAIM_BUSY,
    CLAIM_FINISHED, /* the file takes no more records; the next one does */
    CLAIM_FAILED,   /* errno says why */
};

void appender_init(struct appender *appender, const char *tenant)
{
    *appender = (struct appender){.folder = layout_folder(tenant), .descriptor = -1};
}

void appender_release(struct appender *appender)
{
    int cause = errno;
    if (appender->descriptor >= 0) {
        /* A forked child may still share the descriptor, and with it the lock. */
        flock(appender->descriptor, LOCK_UN);
        close(appender->descriptor);
    }
    appender->descriptor = -1;
    errno = cause;
}

void appender_free(struct appender *appender)
{
    appender_release(appender);
    free(appender->folder);
    free(appender->path);
    buf_free(&appender->unwritten);
}

static bool is_due(const struct appender *appender, const struct appender_settings *settings,
                   int64_t now)
{
    return appender->size && (appender->day < now / DAY_US ||
                              (settings->rotate_bytes && appender->size >= settings->rotate_bytes));
}

static bool ends_in_newline(int descriptor, int64_t size)
{
    char last = '\n';
    return !size || (pread(descriptor, &last, 1, size - 1) == 1 && last == '\n');
}

/* Opens and locks a file. `known_size` is that of a file known to end in a whole line. */
static enum claim lock_file(struct appender *appender, const struct appender_settings *settings,
                            const char *path, int64_t number, bool create, int64_t known_size)
{
    int state = settings->root->state;
    struct stat status;
    AUTO_FREE char *file = layout_file(path, number, LAYOUT_RECORDS);
    int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT : 0);
    appender->descriptor = openat(state, file, flags, 0600);
    if (appender->descriptor < 0) {
        bool expired = errno == ENOENT && !create;
        bool read_only =
            errno == EACCES && fstatat(state, file, &status, 0) == 0 && !(status.st_mode & S_IWUSR);
        return expired || read_only ? CLAIM_FINISHED : CLAIM_FAILED;
    }
    if (flock(appender->descriptor, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? CLAIM_BUSY : CLAIM_FAILED;
    if (fstat(appender->descriptor, &status) != 0)
        return CLAIM_FAILED;
    if (!(status.st_mode & S_IWUSR) || !status.st_nlink)
        return CLAIM_FINISHED;

    int64_t now = clock_wall_us();
    appender->size = status.st_size;
    appender->day = (status.st_size ? status.st_mtime * SECOND_US : now) / DAY_US;
    appender->checked_us = now;
    /* A torn line stays the last of its file, so that a bad line anywhere else is tampering. */
    if (is_due(appender, settings, now) ||
        (appender->size != known_size && !ends_in_newline(appender->descriptor, appender->size)))
        return fchmod(appender->descriptor, 0400) == 0 ? CLAIM_FINISHED : CLAIM_FAILED;
    return CLAIM_HELD;
}

/* Searches backwards for the last whole record. `link` is unchanged when the file has none. */
static bool read_last_link(int descriptor, struct chain_link *link)
{
    char window[4096];
    for (off_t end = lseek(descriptor, 0, SEEK_END); end > 0;) {
        off_t start = end > (off_t)sizeof window ? end - (off_t)sizeof window : 0;
        if (pread(descriptor, window, (size_t)(end - start), start) < 0)
            return false;
        size_t length = (size_t)(end - start);
        for (const char *newline; (newline = memrchr(window, '\n', length));) {
            length = (size_t)(newline - window);
            if (seal_read_link(window, length, link))
                return true;
        }
        end = start ? start + SEAL_MAX_TRAILER : 0;
    }
    return true;
}

static bool read_link_of_file(int state, const char *path, int64_t number, const char *suffix,
                              struct chain_link *link)
{
    AUTO_FREE char *file = layout_file(path, number, suffix);
    AUTO_CLOSE int descriptor = openat(state, file, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? errno == ENOENT : read_last_link(descriptor, link);
}

/* Finds the record that the next one follows, in the held file or an earlier one. */
static bool find_last_link(const struct appender *appender, const struct log_root *root,
                           const char *path, int64_t number, const struct chain_files *files,
                           struct chain_link *link)
{
    *link = seal_origin(&root->key, path);
    if (!read_last_link(appender->descriptor, link))
        return false;
    int64_t oldest = files->expired ? files->expired : files->oldest ? files->oldest : 1;
    while (!link->seq && --number >= oldest) {
        if (!read_link_of_file(root->state, path, number, LAYOUT_RECORDS, link) ||
            (!link->seq && !read_link_of_file(root->state, path, number, LAYOUT_EXPIRED, link)))
            return false;
    }
    return true;
}

static bool make_folders(int state, const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));
        if (mkdirat(state, folder, 0700) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

static enum claim claim_chain(struct appender *appender, const struct appender_settings *settings,
                              const char *path)
{
    const struct log_root *root = settings->root;
    struct chain_files files;
    if (!layout_scan_chain(root->state, path, 0, &files) &&
        (errno != ENOENT || !make_folders(root->state, path)))
        return CLAIM_FAILED;

    int64_t number = files.newest > files.expired ? files.newest : files.expired + 1;
    enum claim claim;
    while ((claim = lock_file(appender, settings, path, number, number > files.newest, 0)) ==
           CLAIM_FINISHED) {
        appender_release(appender);
        number++;
    }
    struct chain_link last;
    if (claim == CLAIM_HELD && !find_last_link(appender, root, path, number, &files, &last))
        claim = CLAIM_FAILED;
    if (claim != CLAIM_HELD) {
        appender_release(appender);
        return claim;
    }

    bool same = appender->path && strcmp(appender->path, path) == 0;
    if (!same) {
        free(appender->path);
        appender->path = xstrdup(path);
    }
    /* If records that we wrote have gone, leave the gap for verification to find. */
    if (!same || last.seq >= appender->last.seq)
        appender->last = last;
    appender->number = number;
    return CLAIM_HELD;
}

/* The quick way back into a file that was released and that no one has written since. */
static bool resume(struct appender *appender, const struct appender_settings *settings)
{
    int64_t size = appender->size;
    if (appender->path &&
        lock_file(appender, settings, appender->path, appender->number, false, size) ==
            CLAIM_HELD &&
        appender->size == size)
        return true;
    appender_release(appender);
    return false;
}

/* After the first few, picks at random from a growing range, so a crowd needs few tries each. */
static unsigned chain_to_try(unsigned attempt)
{
    if (attempt < ATTEMPTS_IN_ORDER)
        return attempt;
    unsigned range = (unsigned)ATTEMPTS_IN_ORDER << (attempt - ATTEMPTS_IN_ORDER) / 2;
    return ATTEMPTS_IN_ORDER + (unsigned)(clock_steady_us() + gettid()) % range;
}

static bool claim_any_chain(struct appender *appender, const struct appender_settings *settings)
{
    if (resume(appender, settings))
        return true;
    enum claim claim =
        appender->path ? claim_chain(appender, settings, appender->path) : CLAIM_BUSY;
    for (unsigned attempt = 0; claim == CLAIM_BUSY && attempt < MOST_ATTEMPTS; attempt++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s%u", appender->folder, settings->prefix, chain_to_try(attempt));
        claim = claim_chain(appender, settings, path);
    }
    if (claim != CLAIM_HELD)
        appender->size = -1; /* it may be another file's by now, and must not pass for a match */
    return claim == CLAIM_HELD;
}

/* Notices within a second that the file was deleted or replaced. */
static bool was_removed(struct appender *appender, int64_t now)
{
    if (now >= appender->checked_us && now - appender->checked_us < SECOND_US)
        return false;
    appender->checked_us = now;
    struct stat status;
    return fstat(appender->descriptor, &status) != 0 || !status.st_nlink;
}

static bool hold_file(struct appender *appender, const struct appender_settings *settings)
{
    if (appender->descriptor >= 0) {
        int64_t now = clock_wall_us();
        if (is_due(appender, settings, now))
            fchmod(appender->descriptor, 0400);
        else if (!was_removed(appender, now))
            return true;
        appender_release(appender);
    }
    log_root_act_as_owner(settings->root);
    bool held = claim_any_chain(appender, settings);
    log_root_act_as_self(settings->root);
    return held;
}

/* Leaves in `lines` whatever it could not write. */
static bool write_lines(struct appender *appender, struct buf *lines)
{
    while (lines->length) {
        ssize_t written = write(appender->descriptor, lines->data, lines->length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        appender->size += written;
        buf_drop_front(lines, (size_t)written);
    }
    return true;
}

static bool append(struct appender *appender, const struct appender_settings *settings,
                   struct buf *records, struct buf *scratch)
{
    if (!write_lines(appender, &appender->unwritten))
        return false;
    buf_free(&appender->unwritten);
    if (!records->length)
        return true;
    if (!hold_file(appender, settings))
        return false;

    const char *end = records->data + records->length;
    for (const char *record = records->data; record < end;) {
        const char *newline = rawmemchr(record, '\n');
        seal_add_line(&settings->root->key, &appender->last, record, (size_t)(newline - record),
                      scratch);
        record = newline + 1;
    }
    buf_truncate(records, 0);
    if (write_lines(appender, scratch))
        return true;
    appender->unwritten = *scratch;
    *scratch = (struct buf){0};
    return false;
}

bool appender_append(struct appender *appender, const struct appender_settings *settings,
                     struct buf *records, struct buf *scratch, struct error *error)
{
    return append(appender, settings, records, scratch) ||
           error_errno(error, "cannot write the audit log in %s/%s", settings->root->path,
                       appender->folder);
}
