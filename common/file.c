#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read_descriptor(int descriptor, const char *name, size_t limit, struct buf *out,
                          struct error *error)
{
    enum {
        CHUNK = 16 * 1024
    };
    for (size_t total = 0;;) {
        ssize_t got = read(descriptor, buf_reserve(out, CHUNK), CHUNK);
        if (got == 0)
            return true;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_errno(error, "cannot read %s", name);
        buf_commit(out, (size_t)got);
        total += (size_t)got;
        if (total > limit)
            return error_set(error, "%s is larger than the limit of %zu bytes", name, limit);
    }
}

bool file_read(const char *path, size_t limit, struct buf *out, struct error *error)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(error, "cannot open %s", path);
    return file_read_descriptor(descriptor, path, limit, out, error);
}

bool file_write_all(int descriptor, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

bool file_write(const char *path, mode_t mode, const struct buf *contents, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
    return (file >= 0 && file_write_all(file, contents->data, contents->length)) ||
           error_errno(error, "cannot write %s", path);
}

bool file_make_private_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    return error_errno(error, "cannot make the folder %s", path);
}

char *file_find_program(const char *name, struct error *error)
{
    static const char *const places[] = {".", "../libexec/rowfence", "../../bin"};
    char folder[PATH_MAX] = "";
    char *slash =
        readlink("/proc/self/exe", folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    if (!slash) {
        error_errno(error, "cannot find this program through /proc/self/exe");
        return NULL;
    }
    *slash = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        char *path = xasprintf("%s/%s/%s", folder, places[i], name);
        if (access(path, X_OK) == 0)
            return path;
        free(path);
    }
    error_set(error, "cannot find %s in %s or %s/%s; reinstall rowfence", name, folder, folder,
              places[1]);
    return NULL;
}
