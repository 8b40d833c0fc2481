/*
 * Landlock decides what execve() accepts. The dynamic loader has to be accepted too, and it runs
 * any file that it is given, so the folders on PATH and all that is writable are also mounted
 * noexec, which the loader cannot get around.
 */
#include "runner/inside/programs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "runner/inside/landlock.h"
#include "runner/inside/rootfs.h"
#include "runner/path.h"

static const char *const loaders[] = {"/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"};

static const char *search_path(void)
{
    const char *folders = getenv("PATH");
    return folders ? folders : SANDBOX_PATH;
}

static const char *locate(struct arena *arena, const char *program)
{
    if (strchr(program, '/'))
        return path_real(arena, program);
    const char *folders = search_path();
    for (const char *folder; (folder = path_next(arena, &folders));) {
        const char *path = path_real(arena, path_join(arena, folder, program));
        if (path)
            return path;
    }
    return NULL;
}

static bool make_own_mount(const char *path)
{
    return mount(path, path, NULL, MS_BIND | MS_REC, NULL) == 0;
}

struct allowed {
    LIST_OF(const char *) paths;
};

/* The listed programs are mounts of their own by now, which this leaves as they are. */
static bool disarm_path_folders(struct arena *arena, const struct allowed *allowed)
{
    const char *folders = search_path();
    for (const char *name; (name = path_next(arena, &folders));) {
        const char *folder = path_real(arena, name);
        bool skipped = !folder;
        for (size_t i = 0; !skipped && i < allowed->paths.count; i++)
            skipped = path_below(folder, allowed->paths.items[i]) != NULL;
        if (!skipped && !(make_own_mount(folder) && rootfs_restrict(folder, MOUNT_ATTR_NOEXEC)))
            return false;
    }
    return true;
}

static bool enforce(const struct allowed *allowed)
{
    AUTO_CLOSE int ruleset = landlock_deny(LANDLOCK_ACCESS_FS_EXECUTE);
    bool granted = ruleset >= 0;
    for (size_t i = 0; granted && i < COUNT_OF(loaders); i++)
        granted =
            landlock_grant(ruleset, loaders[i], LANDLOCK_ACCESS_FS_EXECUTE) || errno == ENOENT;
    for (size_t i = 0; granted && i < allowed->paths.count; i++)
        granted = landlock_grant(ruleset, allowed->paths.items[i], LANDLOCK_ACCESS_FS_EXECUTE);
    return granted && landlock_enforce(ruleset);
}

/* One list serves many commands, so it may name what this sandbox does not have. */
static struct allowed locate_all(struct plan *plan)
{
    const struct runner_options *options = plan->request->options;
    struct allowed allowed = {0};
    for (size_t i = 0; i < options->programs.count; i++) {
        const char *path = locate(&plan->arena, options->programs.items[i]);
        if (path)
            LIST_ADD(&plan->arena, allowed.paths, path);
    }
    return allowed;
}

bool programs_mount(struct plan *plan, struct error *error)
{
    if (plan->request->options->programs.count == 0)
        return true;
    /* The list and PATH may hold relative paths. */
    if (chdir(plan->folder) != 0)
        return error_errno(error, "cannot start in %s in the sandbox", plan->folder);
    struct allowed allowed = locate_all(plan);
    for (size_t i = 0; i < allowed.paths.count; i++) {
        if (!make_own_mount(allowed.paths.items[i]))
            return error_errno(error, "cannot allow the program %s", allowed.paths.items[i]);
    }
    return disarm_path_folders(&plan->arena, &allowed) ||
           error_errno(error, "cannot restrict the folders on the sandbox's PATH");
}

bool programs_enforce(struct plan *plan, enum stage *stage, struct error *error)
{
    if (plan->request->options->programs.count == 0)
        return true;
    struct allowed allowed = locate_all(plan);
    *stage = STAGE_LANDLOCK;
    return enforce(&allowed) || error_errno(error, "cannot enforce the list of programs");
}
