#include "state/store.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "common/file.h"
#include "common/owner.h"
#include "state/reserve.h"

#define HEADER_FORMAT "rowfence %s 1"

enum {
    STORE_MAX_BYTES = 256 * 1024 * 1024
};

struct store store_at(const char *state_dir, const char *name)
{
    return (struct store){.path = xasprintf("%s/%s", state_dir, name), .name = name};
}

void store_free(struct store *store)
{
    free(store->path);
    store->path = NULL;
}

bool store_changed(const struct store *store)
{
    struct stat now;
    if (stat(store->path, &now) != 0)
        return errno != ENOENT || store->seen.st_ino != 0;
    return now.st_ino != store->seen.st_ino || now.st_size != store->seen.st_size ||
           now.st_mtim.tv_sec != store->seen.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != store->seen.st_mtim.tv_nsec;
}

static bool split_record(char *line, char *fields[STORE_FIELDS])
{
    for (size_t i = 0; i < STORE_FIELDS; i++) {
        fields[i] = strsep(&line, " ");
        if (!fields[i] || !fields[i][0])
            return false;
    }
    return !line;
}

static bool read_records(const struct store *store, struct buf *text, store_take_record *take,
                         void *context, struct error *error)
{
    AUTO_FREE char *header = xasprintf(HEADER_FORMAT, store->name);
    char *rest = strlen(buf_text(text)) == text->length ? text->data : NULL;
    const char *first = strsep(&rest, "\r\n");
    if (!first || strcmp(first, header) != 0)
        return error_set(error,
                         "%s does not start with \"%s\": it is damaged, or from a newer release",
                         store->path, header);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        char *fields[STORE_FIELDS];
        if (line[0] && !(split_record(line, fields) && take(fields, context)))
            return error_set(error, "%s is damaged at byte %td; restore it from a copy",
                             store->path, line - text->data);
    }
    return true;
}

bool store_read(struct store *store, store_take_record *take, void *context, struct error *error)
{
    AUTO_CLOSE int file = open(store->path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT) {
        store->seen = (struct stat){0};
        return true;
    }
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0)
        return error_errno(error, "cannot open %s", store->path);

    AUTO_BUF struct buf text = {0};
    if (!file_read_descriptor(file, store->path, STORE_MAX_BYTES, &text, error))
        return false;
    bool ok = read_records(store, &text, take, context, error);
    explicit_bzero(text.data, text.length);
    if (ok)
        store->seen = status;
    errno = EINVAL;
    return ok;
}

int store_lock(const char *state_dir, struct error *error)
{
    if (!file_make_private_folder(state_dir, error))
        return -1;
    AUTO_CLOSE int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int lock = folder < 0 ? -1 : owner_open_file(folder, "lock", O_WRONLY);
    while (lock < 0 && reserve_release(folder))
        lock = owner_open_file(folder, "lock", O_WRONLY);
    if (lock >= 0 && TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) == 0)
        return lock;
    error_errno(error, "cannot lock %s/lock", state_dir);
    close_at(&lock);
    return -1;
}

/*
 * Inode numbers are reused and file times are coarse, so two versions could look alike to
 * store_changed(). Each therefore gets a precise time.
 */
static bool stamp(int file)
{
    struct timespec times[2];
    clock_gettime(CLOCK_REALTIME, &times[0]);
    times[1] = times[0];
    return futimens(file, times) == 0;
}

bool store_replace(const struct store *store, const struct buf *records, struct error *error)
{
    AUTO_FREE char *header = xasprintf(HEADER_FORMAT "\n", store->name);
    AUTO_FREE char *draft = xasprintf("%s.new", store->name);
    AUTO_FREE char *path = xstrdup(store->path);
    AUTO_CLOSE int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(error, "cannot write %s", store->path);

    do {
        unlinkat(folder, draft, 0);
        AUTO_CLOSE int file = owner_open_file(folder, draft, O_WRONLY | O_EXCL);
        if (file >= 0 && file_write_all(file, header, strlen(header)) &&
            file_write_all(file, records->data, records->length) && stamp(file) &&
            fsync(file) == 0 && renameat(folder, draft, folder, store->name) == 0 &&
            fsync(folder) == 0)
            return true;
    } while (reserve_release(folder));
    error_errno(error, "cannot write %s", store->path);
    unlinkat(folder, draft, 0);
    return false;
}

bool store_time(const char *field, int64_t *time_us)
{
    char *end;
    errno = 0;
    *time_us = strtoll(field, &end, 10);
    return errno == 0 && !*end && *time_us >= 0;
}
