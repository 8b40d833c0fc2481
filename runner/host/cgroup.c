#include "runner/host/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "runner/kernel.h"
#include "runner/path.h"

enum {
    CPU_PERIOD_US = 100000, /* the kernel's default */
    TABLE_MAX_BYTES = 64 * 1024 * 1024,
};

static const char *const controllers[CGROUP_CONTROLLERS] = {
    [LIMIT_MEMORY] = "memory", [LIMIT_CPUS] = "cpu", [LIMIT_TASKS] = "pids"};

static void give_up(struct cgroup_member *member, const struct error *cause, struct error *first)
{
    if (!first->message[0])
        *first = *cause;
    member->parent.folder = NULL;
}

static void find_parents(struct cgroup *cgroup, const char *configured, struct error *error)
{
    struct error cause;
    AUTO_BUF struct buf memberships = {0};
    AUTO_BUF struct buf mounts = {0};
    bool known = file_read("/proc/self/cgroup", TABLE_MAX_BYTES, &memberships, &cause) &&
                 file_read("/proc/self/mountinfo", TABLE_MAX_BYTES, &mounts, &cause);
    struct cgroup_tables tables = {buf_text(&memberships), buf_text(&mounts)};
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        struct cgroup_member *member = &cgroup->members[i];
        *member = (struct cgroup_member){.folder = -1, .entrance = -1};
        if (!known || !hierarchy_find(&cgroup->arena, &tables, controllers[i], configured,
                                      &member->parent, &cause))
            give_up(member, &cause, error);
    }
}

/*
 * In version 2 a cgroup passes controllers down only while it holds no process. A runner that is
 * alone in its own, as under systemd-run, makes it so by stepping down into a child.
 */
static bool vacate(struct cgroup *cgroup, int folder, const char *path)
{
    char processes[64];
    const char *alone = arena_printf(&cgroup->arena, "%d\n", getpid());
    if (!kernel_get(folder, "cgroup.procs", processes, sizeof processes) ||
        strcmp(processes, alone) != 0) {
        errno = EBUSY;
        return false;
    }
    if (mkdirat(folder, JANITOR_LEAF, 0755) != 0 && errno != EEXIST)
        return false;
    cgroup->janitor.vacated = path;
    return kernel_set(folder, JANITOR_LEAF "/cgroup.procs", "0");
}

static bool pass_controller_down(struct cgroup *cgroup, const char *path, const char *controller,
                                 struct error *error)
{
    char list[256];
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || !kernel_get(folder, "cgroup.subtree_control", list, sizeof list))
        return error_errno(error, "cannot use the cgroup %s", path);
    if (hierarchy_lists(list, controller))
        return true;
    if (!kernel_get(folder, "cgroup.controllers", list, sizeof list) ||
        !hierarchy_lists(list, controller))
        return error_set(error, "the cgroup %s has not been given the %s controller", path,
                         controller);

    bool is_root = faccessat(folder, "cgroup.type", F_OK, 0) != 0;
    bool has_processes = kernel_get(folder, "cgroup.procs", list, sizeof list) && list[0];
    if ((is_root || !has_processes || vacate(cgroup, folder, path)) &&
        kernel_set(folder, "cgroup.subtree_control", "+%s", controller))
        return true;
    if (errno == EBUSY)
        return error_set(error,
                         "the cgroup %s holds other processes, so nothing beneath it can "
                         "be limited",
                         path);
    return error_errno(error, "cannot enable the %s controller in %s", controller, path);
}

static bool limit_memory(int folder, bool unified, int64_t bytes)
{
    /* The files for swap are missing where the kernel does not account for it. */
    if (unified)
        return kernel_set(folder, "memory.max", "%" PRId64, bytes) &&
               kernel_set(folder, "memory.oom.group", "1") &&
               (kernel_set(folder, "memory.swap.max", "0") || errno == ENOENT);
    return kernel_set(folder, "memory.limit_in_bytes", "%" PRId64, bytes) &&
           (kernel_set(folder, "memory.memsw.limit_in_bytes", "%" PRId64, bytes) ||
            kernel_set(folder, "memory.swappiness", "0"));
}

static bool limit_cpus(int folder, bool unified, int64_t thousandths)
{
    int64_t quota = thousandths * CPU_PERIOD_US / 1000;
    if (unified)
        return kernel_set(folder, "cpu.max", "%" PRId64 " %d", quota, CPU_PERIOD_US);
    /* EINVAL: a cgroup above allows less than this, and its quota holds here too. */
    return kernel_set(folder, "cpu.cfs_quota_us", "%" PRId64, quota) || errno == EINVAL;
}

static bool set_limit(const struct cgroup_member *member, enum limit limit, int64_t value)
{
    if (limit == LIMIT_MEMORY)
        return limit_memory(member->folder, member->parent.unified, value);
    if (limit == LIMIT_CPUS)
        return limit_cpus(member->folder, member->parent.unified, value);
    /* The sandbox's first process is born in a cgroup of version 2, and counts there. */
    return kernel_set(member->folder, "pids.max", "%" PRId64, value + member->parent.unified);
}

static bool create_member(struct cgroup *cgroup, enum limit limit, int64_t value,
                          struct error *error)
{
    struct cgroup_member *member = &cgroup->members[limit];
    const char *path = path_join(&cgroup->arena, member->parent.folder, cgroup->janitor.name);
    /* Before the first folder is made, so that no moment of the runner's death leaves one. */
    if (cgroup->janitor.process < 0 && !janitor_start(&cgroup->janitor, error))
        return false;
    /* Controllers that share a hierarchy share the folder. */
    if (mkdir(path, 0755) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make a cgroup in %s", member->parent.folder);
    member->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (member->folder < 0 || flock(member->folder, LOCK_SH) != 0 ||
        !set_limit(member, limit, value))
        return error_errno(error, "cannot set the %s limit in %s", limit_rules[limit].key, path);
    if (member->parent.unified) {
        cgroup->unified = member->folder;
        return true;
    }
    /* Moving a whole process through cgroup.procs would wait some 10 ms for a global lock. */
    member->entrance = openat(member->folder, "tasks", O_WRONLY | O_CLOEXEC);
    return member->entrance >= 0 || error_errno(error, "cannot open %s/tasks", path);
}

static void create_members(struct cgroup *cgroup, const struct runner_options *options,
                           bool unified)
{
    struct error cause;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        struct cgroup_member *member = &cgroup->members[i];
        if (member->parent.folder && member->parent.unified == unified &&
            !create_member(cgroup, (enum limit)i, options->limits[i], &cause))
            give_up(member, &cause, &cgroup->problem);
    }
}

void cgroup_begin(struct cgroup *cgroup, const struct runner_options *options, const char *run)
{
    *cgroup = (struct cgroup){.unified = -1, .janitor = {.process = -1, .lifeline = {-1, -1}}};
    cgroup->janitor.name = arena_printf(&cgroup->arena, JANITOR_PREFIX "%s", run);
    find_parents(cgroup, options->cgroup, &cgroup->problem);

    struct error cause;
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        struct cgroup_member *member = &cgroup->members[i];
        if (member->parent.folder && member->parent.unified &&
            !pass_controller_down(cgroup, member->parent.folder, controllers[i], &cause))
            give_up(member, &cause, &cgroup->problem);
        cgroup->janitor.parents[i] = member->parent.folder;
    }
    create_members(cgroup, options, true);
}

bool cgroup_complete(struct cgroup *cgroup, const struct runner_options *options,
                     bool weak[LIMIT_COUNT], struct error *error)
{
    create_members(cgroup, options, false);
    for (int i = 0; i < CGROUP_CONTROLLERS; i++)
        weak[i] = !cgroup->members[i].parent.folder;
    *error = cgroup->problem;
    return !error->message[0];
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
    const struct cgroup_member *memory = &cgroup->members[LIMIT_MEMORY];
    const char *events = memory->parent.unified ? "memory.events" : "memory.oom_control";
    return kernel_get_number(memory->folder, events, "oom_kill ") > 0;
}

int64_t cgroup_peak_memory(const struct cgroup *cgroup)
{
    const struct cgroup_member *memory = &cgroup->members[LIMIT_MEMORY];
    const char *peak = memory->parent.unified ? "memory.peak" : "memory.max_usage_in_bytes";
    return kernel_get_number(memory->folder, peak, "");
}

void cgroup_close(struct cgroup *cgroup)
{
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        struct cgroup_member *member = &cgroup->members[i];
        close_at(&member->folder);
        close_at(&member->entrance);
        if (member->parent.folder)
            rmdir(path_join(&cgroup->arena, member->parent.folder, cgroup->janitor.name));
    }
}

void cgroup_remove(struct cgroup *cgroup)
{
    janitor_finish(&cgroup->janitor);
    arena_free(&cgroup->arena);
}
