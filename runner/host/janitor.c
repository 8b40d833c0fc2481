#include "runner/host/janitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "runner/kernel.h"
#include "runner/result.h"

enum {
    RETRY_US = 2000,
    PATIENCE_US = 60 * 1000 * 1000,
    ABANDONED_AFTER_US = 10 * 1000 * 1000,
};

/* A live run holds a lock on its cgroup, from a moment after it made it. */
static void remove_if_abandoned(int parent, const char *name)
{
    size_t prefix = strlen(JANITOR_PREFIX);
    if (strncmp(name, JANITOR_PREFIX, prefix) != 0)
        return;
    int64_t started_us = result_run_started_us(name + prefix);
    if (started_us < 0 || clock_wall_us() - started_us < ABANDONED_AFTER_US)
        return;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
        unlinkat(parent, name, AT_REMOVEDIR);
}

void janitor_sweep(const struct janitor *janitor)
{
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        const char *path = janitor->parents[i];
        DIR *parent = path ? opendir(path) : NULL;
        if (!parent)
            continue;
        for (const struct dirent *entry; (entry = readdir(parent));)
            remove_if_abandoned(dirfd(parent), entry->d_name);
        closedir(parent);
    }
}

static void remove_when_empty(const char *parent, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", parent, name);
    int64_t deadline = clock_steady_us() + PATIENCE_US;
    while (rmdir(path) != 0 && errno == EBUSY && clock_steady_us() < deadline)
        usleep(RETRY_US);
}

static void move_back(const char *vacated)
{
    char processes[256];
    AUTO_CLOSE int folder = open(vacated, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!kernel_set(folder, "cgroup.subtree_control", "-memory -cpu -pids") ||
        !kernel_get(folder, JANITOR_LEAF "/cgroup.procs", processes, sizeof processes))
        return;
    char *rest = processes;
    for (const char *process; (process = strsep(&rest, "\n")) && process[0];)
        kernel_set(folder, "cgroup.procs", "%s", process);
    remove_when_empty(vacated, JANITOR_LEAF);
}

/* Allocates nothing, since the runner may have died holding the allocator's lock. */
static void clear_up(const struct janitor *janitor)
{
    for (int i = 0; i < CGROUP_CONTROLLERS; i++) {
        if (janitor->parents[i])
            remove_when_empty(janitor->parents[i], janitor->name);
    }
    if (janitor->vacated)
        move_back(janitor->vacated);
}

/*
 * It shares the runner's memory, which saves a twentieth of a short run. So while the runner lives,
 * it makes only calls that cannot fail and that write to nothing, not even to errno.
 */
static int janitor_main(void *argument)
{
    const struct janitor *janitor = argument;
    int lifeline = janitor->lifeline[0];
    /* Out of the way of whatever is aimed at the runner's name or terminal. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "sandbox-janitor");

    /* Unlike read(), the bare system call leaves the C library's record of the thread alone. */
    char nothing;
    if (kernel_close_others(0, &lifeline, 1) && syscall(SYS_read, lifeline, &nothing, 1) == 0)
        clear_up(janitor);
    return 0;
}

bool janitor_start(struct janitor *janitor, struct error *error)
{
    if (pipe2(janitor->lifeline, O_CLOEXEC) != 0)
        return error_errno(error, "cannot make a pipe");
    janitor->process = kernel_spawn(janitor_main, janitor, 0);
    /* And of its process group, without waiting for the janitor to get a turn. */
    return (janitor->process > 0 && setpgid(janitor->process, 0) == 0) ||
           error_errno(error, "cannot start a process");
}

void janitor_finish(const struct janitor *janitor)
{
    clear_up(janitor);
    if (janitor->process > 0) {
        kill(janitor->process, SIGKILL);
        waitpid(janitor->process, NULL, 0);
    }
    close_at(&janitor->lifeline[0]);
    close_at(&janitor->lifeline[1]);
}
