#include "runner/inside/rootfs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runner/inside/etc.h"
#include "runner/kernel.h"

/* Any folder of the host would do: it is covered only in this namespace, and only briefly. */
#define BUILDING_SITE "/tmp"

/* All containers of a host draw on one supply of terminals, which is 3,072 by default. */
#define TERMINAL_OPTIONS "ptmxmode=0666,mode=0600,max=32"

enum {
    INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
    SCRATCH_OWN_INODES = 4,
};

static const uint64_t bind_restrictions[] = {
    [BIND_SYSTEM] = INERT | MOUNT_ATTR_RDONLY,
    [BIND_DEVICE] = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY,
    [BIND_READ] = INERT | MOUNT_ATTR_RDONLY,
    [BIND_WRITE] = INERT,
    [BIND_STORAGE] = INERT | MOUNT_ATTR_NOSYMFOLLOW,
};

static const char *const folders[] = {"/dev", "/dev/pts", "/dev/shm",  "/etc",
                                      "/tmp", "/var",     SANDBOX_HOME};
static const char *const links[][2] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/ptmx", "pts/ptmx"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
    {"/etc/os-release", "../usr/lib/os-release"},
    {"/var/tmp", "/tmp"},
};
/* These tell of the host, whichever namespace reads them. */
static const char *const proc_masks[] = {"/proc/cmdline", "/proc/keys"};

const char *rootfs_own_link(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        if (strcmp(path, links[i][0]) == 0)
            return links[i][1];
    }
    return NULL;
}

static bool restricts_programs(const struct plan *plan)
{
    return plan->request->options->programs.count > 0;
}

bool rootfs_open_binds(struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < plan->binds.count; i++) {
        struct bind_mount *bind = &plan->binds.items[i];
        if (bind->kind == BIND_LINK)
            continue;
        if (bind->tree < 0)
            bind->tree = kernel_copy_mount(bind->source);
        /* Private, or what is mounted on the copy would appear on the host as well. */
        struct mount_attr attributes = {.attr_set = bind_restrictions[bind->kind],
                                        .propagation = MS_PRIVATE};
        if (restricts_programs(plan) && !(attributes.attr_set & MOUNT_ATTR_RDONLY))
            attributes.attr_set |= MOUNT_ATTR_NOEXEC;
        if (bind->tree < 0 || mount_setattr(bind->tree, "", AT_EMPTY_PATH | AT_RECURSIVE,
                                            &attributes, sizeof attributes) != 0)
            return error_errno(error, "cannot bring %s into the sandbox", bind->source);
    }
    return true;
}

bool rootfs_restrict(const char *path, uint64_t restrictions)
{
    struct mount_attr attributes = {.attr_set = restrictions};
    return mount_setattr(AT_FDCWD, path, 0, &attributes, sizeof attributes) == 0;
}

bool rootfs_begin(struct error *error)
{
    return (mount("tmpfs", BUILDING_SITE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0 &&
            chdir(BUILDING_SITE) == 0) ||
           error_errno(error, "cannot mount the sandbox's root");
}

bool rootfs_mount_proc(struct error *error)
{
    /* The option hides the first process, whose command line is the runner's. */
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_RDONLY;
    return (mkdir("proc", 0555) == 0 &&
            mount("proc", "proc", "proc", flags, "hidepid=ptraceable") == 0) ||
           error_errno(error, "cannot mount /proc in the sandbox");
}

static bool leave_host(void)
{
    return syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
           chdir("/") == 0;
}

static bool make_skeleton(void)
{
    bool made = true;
    for (size_t i = 0; made && i < COUNT_OF(folders); i++)
        made = mkdir(folders[i], 0755) == 0;
    for (size_t i = 0; made && i < COUNT_OF(links); i++)
        made = symlink(links[i][1], links[i][0]) == 0;
    return made;
}

static bool bind_new_folder(const char *source, mode_t mode, const char *target)
{
    return mkdir(source, 0700) == 0 && chmod(source, mode) == 0 &&
           mount(source, target, NULL, MS_BIND, NULL) == 0;
}

/* The three writable folders are parts of one file system, so that one quota covers them. */
static bool mount_scratch(struct plan *plan)
{
    const int64_t *limits = plan->request->options->limits;
    const char *options =
        arena_printf(&plan->arena, "size=%" PRId64 ",nr_inodes=%" PRId64, limits[LIMIT_DISK],
                     limits[LIMIT_FILES] + SCRATCH_OWN_INODES);
    unsigned long flags = MS_NOSUID | MS_NODEV | (restricts_programs(plan) ? MS_NOEXEC : 0);
    return mount("tmpfs", SANDBOX_HOME, "tmpfs", flags, options) == 0 &&
           bind_new_folder(SANDBOX_HOME "/tmp", 01777, "/tmp") &&
           bind_new_folder(SANDBOX_HOME "/shm", 01777, "/dev/shm") &&
           bind_new_folder(SANDBOX_HOME "/home", 0755, SANDBOX_HOME);
}

/* Each mount of devpts is a set of terminals of its own, in which none of the host's appears. */
static bool mount_terminals(void)
{
    return mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, TERMINAL_OPTIONS) == 0;
}

static void make_parents(struct plan *plan, const char *path)
{
    char *partial = arena_strdup(&plan->arena, path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(partial, 0755); /* a failure shows when the last part is made */
        *slash = '/';
    }
}

/* Makes the link, or something to mount on. */
static bool make_place(const struct bind_mount *bind)
{
    struct stat status;
    int made = -1;
    if (bind->kind == BIND_LINK)
        made = symlink(bind->source, bind->target);
    else if (fstat(bind->tree, &status) == 0)
        made = S_ISDIR(status.st_mode) ? mkdir(bind->target, 0755)
                                       : mknod(bind->target, S_IFREG | 0644, 0);
    return made == 0 || errno == EEXIST;
}

static bool attach(struct plan *plan, const struct bind_mount *bind)
{
    if (!make_place(bind)) {
        make_parents(plan, bind->target);
        if (!make_place(bind))
            return false;
    }
    if (bind->kind == BIND_LINK)
        return true;
    AUTO_CLOSE int tree = bind->tree;
    AUTO_CLOSE int place = kernel_open_place(bind->target);
    return place >= 0 &&
           move_mount(tree, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

/* Covers a path with something that cannot be opened. */
static bool mask(const char *path, struct error *error)
{
    struct stat status;
    bool masked;
    if (stat(path, &status) != 0)
        masked = errno == ENOENT || errno == EACCES; /* out of the command's reach as well */
    else if (S_ISDIR(status.st_mode))
        masked = mount("tmpfs", path, "tmpfs", MS_RDONLY, "mode=0") == 0;
    else
        masked = mount("/dev/null", path, NULL, MS_BIND, NULL) == 0 && rootfs_restrict(path, INERT);
    return masked || error_errno(error, "cannot hide %s in the sandbox", path);
}

bool rootfs_finish(struct plan *plan, struct error *error)
{
    /* The host goes first, so that no link in what is attached afterwards can lead back to it. */
    if (!leave_host() || !make_skeleton() || !mount_scratch(plan) || !mount_terminals())
        return error_errno(error, "cannot build the sandbox's file system");
    if (!etc_write(plan, error))
        return false;
    for (size_t i = 0; i < plan->binds.count; i++) {
        struct bind_mount *bind = &plan->binds.items[i];
        if (!attach(plan, bind))
            return error_errno(error, "cannot put %s at %s in the sandbox", bind->source,
                               bind->target);
    }
    for (size_t i = 0; i < COUNT_OF(proc_masks); i++)
        LIST_ADD(&plan->arena, plan->masks, proc_masks[i]);
    for (size_t i = 0; i < plan->masks.count; i++) {
        if (!mask(plan->masks.items[i], error))
            return false;
    }
    return rootfs_restrict("/", MOUNT_ATTR_RDONLY) ||
           error_errno(error, "cannot make the sandbox's root read-only");
}
