#include "common/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int hand_over(int made, int folder)
{
    struct stat status;
    if (made < 0 || geteuid() != 0 ||
        (fstat(folder, &status) == 0 && fchown(made, status.st_uid, status.st_gid) == 0))
        return made;
    close_at(&made);
    return -1;
}

int owner_open_file(int folder, const char *name, int flags)
{
    flags |= O_NOFOLLOW | O_CLOEXEC;
    int made = openat(folder, name, flags | O_CREAT | O_EXCL, 0600);
    bool takes_existing = made < 0 && errno == EEXIST && !(flags & O_EXCL);
    return takes_existing ? openat(folder, name, flags) : hand_over(made, folder);
}

int owner_open_folder(int folder, const char *name)
{
    bool is_new = mkdirat(folder, name, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return -1;
    int opened = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return is_new ? hand_over(opened, folder) : opened;
}
