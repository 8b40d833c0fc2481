#include "runner/inside/landlock.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef LANDLOCK_ACCESS_FS_RESOLVE_UNIX
#define LANDLOCK_ACCESS_FS_RESOLVE_UNIX (1ULL << 16)
#endif

enum {
    VERSION_WITH_REFER = 2,
    VERSION_WITH_RESOLVE_UNIX = 9
};

static long version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool landlock_grant(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = access, .parent_fd = place};
    return place >= 0 &&
           syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

int landlock_deny(uint64_t access)
{
    /* Any ruleset stops moves between folders unless they are granted. */
    uint64_t moves = version() >= VERSION_WITH_REFER ? LANDLOCK_ACCESS_FS_REFER : 0;
    struct landlock_ruleset_attr handled = {.handled_access_fs = access | moves};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset >= 0 && moves && !landlock_grant(ruleset, "/", moves))
        close_at(&ruleset);
    return ruleset;
}

bool landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

bool landlock_deny_outside_sockets(struct error *error)
{
    if (version() < VERSION_WITH_RESOLVE_UNIX)
        return true;
    AUTO_CLOSE int ruleset = landlock_deny(LANDLOCK_ACCESS_FS_RESOLVE_UNIX);
    return (ruleset >= 0 && landlock_enforce(ruleset)) ||
           error_errno(error, "cannot close the host's Unix sockets to the sandbox");
}
