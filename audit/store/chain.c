#include "audit/store/chain.h"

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

void chain_init(struct chain *chain, const char *tenant)
{
    *chain = (struct chain){.folder = layout_folder(tenant), .descriptor = -1};
}

void chain_release(struct chain *chain)
{
    int cause = errno;
    if (chain->descriptor >= 0) {
        /* A forked child may still share the descriptor, and with it the lock. */
        flock(chain->descriptor, LOCK_UN);
        close(chain->descriptor);
    }
    chain->descriptor = -1;
    errno = cause;
}

void chain_free(struct chain *chain)
{
    chain_release(chain);
    free(chain->folder);
    free(chain->path);
    buf_free(&chain->unwritten);
}

static bool is_due(const struct chain *chain, const struct chain_settings *settings, int64_t now)
{
    return chain->size && (chain->day < now / DAY_US ||
                           (settings->rotate_bytes && chain->size >= settings->rotate_bytes));
}

static bool ends_in_newline(int descriptor, int64_t size)
{
    char last = '\n';
    return !size || (pread(descriptor, &last, 1, size - 1) == 1 && last == '\n');
}

/* Opens and locks a file. `known_size` is that of a file known to end in a whole line. */
static enum claim lock_file(struct chain *chain, const struct chain_settings *settings,
                            const char *path, int64_t number, bool create, int64_t known_size)
{
    int state = settings->root->state;
    struct stat status;
    AUTO_FREE char *file = layout_file(path, number, LAYOUT_RECORDS);
    int flags = O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | (create ? O_CREAT : 0);
    chain->descriptor = openat(state, file, flags, 0600);
    if (chain->descriptor < 0) {
        bool expired = errno == ENOENT && !create;
        bool read_only =
            errno == EACCES && fstatat(state, file, &status, 0) == 0 && !(status.st_mode & S_IWUSR);
        return expired || read_only ? CLAIM_FINISHED : CLAIM_FAILED;
    }
    if (flock(chain->descriptor, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? CLAIM_BUSY : CLAIM_FAILED;
    if (fstat(chain->descriptor, &status) != 0)
        return CLAIM_FAILED;
    if (!(status.st_mode & S_IWUSR) || !status.st_nlink)
        return CLAIM_FINISHED;

    int64_t now = clock_wall_us();
    chain->size = status.st_size;
    chain->day = (status.st_size ? status.st_mtime * SECOND_US : now) / DAY_US;
    chain->checked_us = now;
    /* A torn line stays the last of its file, so that a bad line anywhere else is tampering. */
    if (is_due(chain, settings, now) ||
        (chain->size != known_size && !ends_in_newline(chain->descriptor, chain->size)))
        return fchmod(chain->descriptor, 0400) == 0 ? CLAIM_FINISHED : CLAIM_FAILED;
    return CLAIM_HELD;
}

/* Searches backwards for the last whole record. `link` is unchanged when the file has none. */
static bool read_last_link(int descriptor, struct link *link)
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
                              struct link *link)
{
    AUTO_FREE char *file = layout_file(path, number, suffix);
    AUTO_CLOSE int descriptor = openat(state, file, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? errno == ENOENT : read_last_link(descriptor, link);
}

/* Finds the record that the next one follows, in the held file or an earlier one. */
static bool find_last_link(const struct chain *chain, const struct log_root *root, const char *path,
                           int64_t number, const struct chain_files *files, struct link *link)
{
    *link = seal_origin(&root->key, path);
    if (!read_last_link(chain->descriptor, link))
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

static enum claim claim_chain(struct chain *chain, const struct chain_settings *settings,
                              const char *path)
{
    const struct log_root *root = settings->root;
    struct chain_files files;
    if (!layout_scan_chain(root->state, path, 0, &files) &&
        (errno != ENOENT || !make_folders(root->state, path)))
        return CLAIM_FAILED;

    int64_t number = files.newest > files.expired ? files.newest : files.expired + 1;
    enum claim claim;
    while ((claim = lock_file(chain, settings, path, number, number > files.newest, 0)) ==
           CLAIM_FINISHED) {
        chain_release(chain);
        number++;
    }
    struct link last;
    if (claim == CLAIM_HELD && !find_last_link(chain, root, path, number, &files, &last))
        claim = CLAIM_FAILED;
    if (claim != CLAIM_HELD) {
        chain_release(chain);
        return claim;
    }

    bool same = chain->path && strcmp(chain->path, path) == 0;
    if (!same) {
        free(chain->path);
        chain->path = xstrdup(path);
    }
    /* If records that we wrote have gone, leave the gap for verification to find. */
    if (!same || last.seq >= chain->last.seq)
        chain->last = last;
    chain->number = number;
    return CLAIM_HELD;
}

/* The quick way back into a file that was released and that no one has written since. */
static bool resume(struct chain *chain, const struct chain_settings *settings)
{
    int64_t size = chain->size;
    if (chain->path &&
        lock_file(chain, settings, chain->path, chain->number, false, size) == CLAIM_HELD &&
        chain->size == size)
        return true;
    chain_release(chain);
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

static bool claim_any_chain(struct chain *chain, const struct chain_settings *settings)
{
    if (resume(chain, settings))
        return true;
    enum claim claim = chain->path ? claim_chain(chain, settings, chain->path) : CLAIM_BUSY;
    for (unsigned attempt = 0; claim == CLAIM_BUSY && attempt < MOST_ATTEMPTS; attempt++) {
        AUTO_FREE char *path =
            xasprintf("%s/%s%u", chain->folder, settings->prefix, chain_to_try(attempt));
        claim = claim_chain(chain, settings, path);
    }
    if (claim != CLAIM_HELD)
        chain->size = -1; /* it may be another file's by now, and must not pass for a match */
    return claim == CLAIM_HELD;
}

/* Notices within a second that the file was deleted or replaced. */
static bool was_removed(struct chain *chain, int64_t now)
{
    if (now >= chain->checked_us && now - chain->checked_us < SECOND_US)
        return false;
    chain->checked_us = now;
    struct stat status;
    return fstat(chain->descriptor, &status) != 0 || !status.st_nlink;
}

static bool hold_file(struct chain *chain, const struct chain_settings *settings)
{
    if (chain->descriptor >= 0) {
        int64_t now = clock_wall_us();
        if (is_due(chain, settings, now))
            fchmod(chain->descriptor, 0400);
        else if (!was_removed(chain, now))
            return true;
        chain_release(chain);
    }
    log_root_act_as_owner(settings->root);
    bool held = claim_any_chain(chain, settings);
    log_root_act_as_self(settings->root);
    return held;
}

/* Leaves in `lines` whatever it could not write. */
static bool write_lines(struct chain *chain, struct buf *lines)
{
    while (lines->length) {
        ssize_t written = write(chain->descriptor, lines->data, lines->length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        chain->size += written;
        buf_drop_front(lines, (size_t)written);
    }
    return true;
}

static bool append(struct chain *chain, const struct chain_settings *settings, struct buf *records,
                   struct buf *scratch)
{
    if (!write_lines(chain, &chain->unwritten))
        return false;
    buf_free(&chain->unwritten);
    if (!records->length)
        return true;
    if (!hold_file(chain, settings))
        return false;

    const char *end = records->data + records->length;
    for (const char *record = records->data; record < end;) {
        const char *newline = rawmemchr(record, '\n');
        seal_add_line(&settings->root->key, &chain->last, record, (size_t)(newline - record),
                      scratch);
        record = newline + 1;
    }
    buf_truncate(records, 0);
    if (write_lines(chain, scratch))
        return true;
    chain->unwritten = *scratch;
    *scratch = (struct buf){0};
    return false;
}

bool chain_append(struct chain *chain, const struct chain_settings *settings, struct buf *records,
                  struct buf *scratch, struct error *error)
{
    return append(chain, settings, records, scratch) ||
           error_errno(error, "cannot write the audit log in %s/%s", settings->root->path,
                       chain->folder);
}
