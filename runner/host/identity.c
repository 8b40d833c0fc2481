#include "runner/host/identity.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner/kernel.h"

static bool map_ids(const struct plan *plan, pid_t process, uid_t user, gid_t group)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", process);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && (plan->privileged || kernel_set(folder, "setgroups", "deny")) &&
           kernel_set(folder, "uid_map", "%u %u 1", user, plan->host_user) &&
           kernel_set(folder, "gid_map", "%u %u 1", group, plan->host_group);
}

bool identity_map(const struct plan *plan, pid_t init, struct error *error)
{
    return map_ids(plan, init, SANDBOX_USER_ID, SANDBOX_USER_ID) ||
           error_errno(error, "cannot map the sandbox's user to the host's %u", plan->host_user);
}

/* The kernel takes a mount's mapping from a user namespace, which only a process can make. */
static int open_mapping(const struct plan *plan, const struct stat *owner)
{
    pid_t child = kernel_clone(CLONE_NEWUSER, -1);
    if (child == 0)
        _exit(0);
    if (child < 0)
        return -1;
    /* Until it is reaped, the child keeps its namespace and its entry in /proc. */
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/user", child);
    bool mapped = map_ids(plan, child, owner->st_uid, owner->st_gid);
    int mapping = mapped ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    waitpid(child, NULL, 0);
    return mapping;
}

static void give_owners_access(const struct plan *plan, const struct bind_mount *bind)
{
    struct stat status;
    if (fstat(bind->tree, &status) != 0)
        return;
    mode_t needed = (status.st_mode & (S_IRUSR | S_IXUSR)) >> 6;
    if (bind->kind == BIND_READ && S_ISREG(status.st_mode) && (status.st_mode & needed) == needed)
        return;
    AUTO_CLOSE int mapping = open_mapping(plan, &status);
    struct mount_attr attributes = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)mapping};
    /* Where this fails, the sandbox has the access of any other user, which is less. */
    if (mapping >= 0)
        mount_setattr(bind->tree, "", AT_EMPTY_PATH, &attributes, sizeof attributes);
}

void identity_open_shares(struct plan *plan)
{
    for (size_t i = 0; plan->privileged && i < plan->binds.count; i++) {
        struct bind_mount *bind = &plan->binds.items[i];
        if (bind->kind != BIND_READ && bind->kind != BIND_WRITE && bind->kind != BIND_STORAGE)
            continue;
        bind->tree = kernel_copy_mount(bind->source);
        if (bind->tree >= 0 && bind->kind != BIND_STORAGE)
            give_owners_access(plan, bind);
    }
}
