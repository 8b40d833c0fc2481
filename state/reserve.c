#include "state/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"
#include "common/owner.h"

#define RESERVE_FILE "reserve"

enum {
    RESERVE_BYTES = 4 * 1024 * 1024,
    PIECE_BYTES = 32 * 1024,
};

int64_t disk_free_bytes(int state)
{
    struct statvfs disk;
    /* Some file systems have no size. */
    if (fstatvfs(state, &disk) != 0 || !disk.f_blocks)
        return INT64_MAX / 2;
    return (int64_t)(disk.f_bavail * disk.f_frsize);
}

/* -1 when there is no reserve. */
static int64_t reserved_bytes(int state)
{
    struct stat status;
    return fstatat(state, RESERVE_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : -1;
}

void reserve_keep(int state)
{
    if (reserved_bytes(state) >= RESERVE_BYTES ||
        disk_free_bytes(state) < 2 * (int64_t)RESERVE_BYTES)
        return;
    AUTO_CLOSE int file = owner_open_file(state, RESERVE_FILE, O_WRONLY);
    if (file >= 0)
        (void)!posix_fallocate(file, 0, RESERVE_BYTES);
}

bool reserve_release(int state)
{
    int cause = errno;
    int64_t size = cause == ENOSPC || cause == EDQUOT ? reserved_bytes(state) : 0;
    int file = size > 0 ? openat(state, RESERVE_FILE, O_WRONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    bool released = file >= 0 && ftruncate(file, size > PIECE_BYTES ? size - PIECE_BYTES : 0) == 0;
    close_at(&file);
    errno = cause;
    return released;
}

bool reserve_is_in_use(int state)
{
    int64_t size = reserved_bytes(state);
    return size >= 0 && size < RESERVE_BYTES && disk_free_bytes(state) <= RESERVE_BYTES - size;
}
