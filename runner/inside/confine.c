#include "runner/inside/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runner/inside/filter.h"

enum {
    LOWEST_PRIORITY = 19,
    /* Unlike 0, this also keeps a core from being piped to a handler on the host. */
    NO_CORE_AT_ALL = 1,
};

bool confine_to_cgroups(const struct descriptors *entrances, struct error *error)
{
    /* No quota holds a real-time process, as this is when the runner is one. */
    struct sched_param priority;
    if (sched_getparam(0, &priority) == 0 && priority.sched_priority > 0 &&
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) != 0)
        return error_errno(error, "cannot give up real-time priority");
    for (size_t i = 0; i < entrances->count; i++) {
        if (write(entrances->items[i], "0", 1) != 1)
            return error_errno(error, "cannot enter the run's cgroup");
    }
    return true;
}

bool confine_to_user(const struct plan *plan, struct error *error)
{
    const unsigned id = SANDBOX_USER_ID;
    if ((plan->privileged && setgroups(0, NULL) != 0) || setresgid(id, id, id) != 0 ||
        setresuid(id, id, id) != 0)
        return error_errno(error, "cannot become the sandbox's user");
    /* After the change of user, which resets it. This memory holds the configuration. */
    return prctl(PR_SET_DUMPABLE, 0) == 0 ||
           error_errno(error, "cannot protect the runner's memory");
}

bool confine_drop_privileges(struct error *error)
{
    int capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability) == 0)
        capability++;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (errno == EINVAL && syscall(SYS_capset, &header, none) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           error_errno(error, "cannot drop capabilities");
}

/* A lower limit that the runner itself is under stays. */
static bool lower(int resource, int64_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    if ((rlim_t)most < limit.rlim_max)
        limit.rlim_max = (rlim_t)most;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(resource, &limit) == 0;
}

static bool writes_to_host(const struct plan *plan)
{
    bool writes = plan->storage != NULL;
    for (size_t i = 0; i < plan->binds.count; i++)
        writes |= plan->binds.items[i].kind == BIND_WRITE;
    return writes;
}

/* The nearest that a process can come to each limit without a cgroup. */
static bool apply_weak_limits(const struct plan *plan, const int64_t *limits)
{
    return (!plan->weak[LIMIT_MEMORY] || lower(RLIMIT_DATA, limits[LIMIT_MEMORY])) &&
           (!plan->weak[LIMIT_TASKS] || lower(RLIMIT_NPROC, limits[LIMIT_TASKS] + 1)) &&
           (!plan->weak[LIMIT_CPUS] || setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY) == 0);
}

bool confine_resources(const struct plan *plan, struct error *error)
{
    const int64_t *limits = plan->request->options->limits;
    return (lower(RLIMIT_NOFILE, limits[LIMIT_OPEN_FILES]) && lower(RLIMIT_CORE, NO_CORE_AT_ALL) &&
            lower(RLIMIT_RTPRIO, 0) && lower(RLIMIT_NICE, 0) &&
            (!writes_to_host(plan) || lower(RLIMIT_FSIZE, limits[LIMIT_DISK])) &&
            apply_weak_limits(plan, limits)) ||
           error_errno(error, "cannot set the command's resource limits");
}

static int load_filter(unsigned flags)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                        SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &sandbox_filter);
}

bool confine_system_calls(int slot, struct error *error)
{
    /* From Linux 5.19, a signal need not interrupt a call that the runner is looking at. */
    int loaded = load_filter(SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    AUTO_CLOSE int notifications = loaded < 0 && errno == EINVAL ? load_filter(0) : loaded;
    return (notifications >= 0 && dup3(notifications, slot, O_CLOEXEC) == slot) ||
           error_errno(error, "cannot load the seccomp filter");
}
