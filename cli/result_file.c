#include "cli/result_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/file.h"

bool result_file_open(struct result_file *out, const char *path)
{
    *out = (struct result_file){.path = path, .folder = -1, .file = -1};
    if (!path)
        return true;
    const char *name = basename(path);
    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(name - path), path);
    out->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (out->folder < 0)
        return false;
    out->file =
        openat(out->folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    return out->file >= 0 && fstatat(out->folder, name, &out->entry, AT_SYMLINK_NOFOLLOW) == 0;
}

/* In a folder shared for writing, the code may have written to the file, or replaced it. */
bool result_file_write(const struct result_file *out, const struct buf *json)
{
    if (!out->path)
        return true;
    if (!S_ISREG(out->entry.st_mode))
        return file_write_all(out->file, json->data, json->length);
    const char *name = basename(out->path);
    struct stat now;
    if (fstatat(out->folder, name, &now, AT_SYMLINK_NOFOLLOW) == 0 &&
        now.st_ino == out->entry.st_ino)
        return ftruncate(out->file, 0) == 0 && file_write_all(out->file, json->data, json->length);
    unlinkat(out->folder, name, 0);
    AUTO_CLOSE int file = openat(out->folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file >= 0 && file_write_all(file, json->data, json->length);
}

void result_file_close(const struct result_file *out)
{
    close_at(&out->file);
    close_at(&out->folder);
}
