#include "runner/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ThreadSanitizer takes every clone() for a fork, and would reset the parent's records too. */
#ifdef __SANITIZE_THREAD__
#define SHARED_MEMORY 0
#else
#define SHARED_MEMORY CLONE_VM
#endif

pid_t kernel_clone(uint64_t flags, int cgroup)
{
    struct clone_args arguments = {.flags = flags, .exit_signal = SIGCHLD};
    if (cgroup >= 0) {
        arguments.flags |= CLONE_INTO_CGROUP;
        arguments.cgroup = (uint64_t)cgroup;
    }
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

pid_t kernel_spawn(int (*function)(void *), void *argument, int flags)
{
    enum {
        STACK_BYTES = 8 * 1024 * 1024 /* room for execvp() to copy the longest list of arguments */
    };
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return -1;
    return clone(function, stack + STACK_BYTES, SHARED_MEMORY | SIGCHLD | flags, argument);
}

void kernel_run_elsewhere(pid_t process)
{
    cpu_set_t allowed;
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(process, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (sched_setaffinity(process, sizeof others, &others) == 0)
        sched_setaffinity(process, sizeof allowed, &allowed);
}

int kernel_open_place(const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

int kernel_copy_mount(const char *path)
{
    AUTO_CLOSE int place = kernel_open_place(path);
    if (place < 0)
        return -1;
    return open_tree(place, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

bool kernel_set(int folder, const char *name, const char *format, ...)
{
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_CLOSE int file = openat(folder, name, O_WRONLY | O_CLOEXEC);
    return file >= 0 && write(file, text, strlen(text)) >= 0;
}

bool kernel_get(int folder, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = file >= 0 ? read(file, text, size - 1) : -1;
    text[length > 0 ? length : 0] = '\0';
    return length >= 0;
}

int64_t kernel_get_number(int folder, const char *name, const char *key)
{
    char text[1024];
    if (!kernel_get(folder, name, text, sizeof text))
        return -1;
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, key, strlen(key)) == 0)
            return strtoll(line + strlen(key), NULL, 10);
    }
    return -1;
}

bool kernel_close_others(int first, const int *kept, size_t count)
{
    for (;;) {
        int next = INT_MAX;
        for (size_t i = 0; i < count; i++) {
            if (kept[i] >= first && kept[i] < next)
                next = kept[i];
        }
        if (next > first && close_range((unsigned)first, (unsigned)next - 1, 0) != 0)
            return false;
        if (next == INT_MAX)
            return true;
        first = next + 1;
    }
}
