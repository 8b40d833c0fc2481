/* Linux interfaces that the C library leaves raw. Each leaves the cause of a failure in errno. */
#pragma once

#include <sys/types.h>

#include "common/base.h"

/* As fork(), with CLONE_* flags, and into a version 2 cgroup unless `cgroup` is -1. */
MUST_CHECK pid_t kernel_clone(uint64_t flags, int cgroup);
/*
 * Runs a function in a child process that shares whatever the CLONE_* flags name. It also shares
 * this one's memory, but only for speed: neither may count on seeing what the other writes. Its
 * stack is never freed, and costs only the pages that it touches.
 */
MUST_CHECK pid_t kernel_spawn(int (*function)(void *), void *argument, int flags);
/*
 * Moves a process off this processor, and leaves it free to run on any. The kernel often queues a
 * new process behind its parent, and would take longer to part them than a sandbox takes to start.
 */
void kernel_run_elsewhere(pid_t process);
/* With O_PATH. Follows no link: one that appeared after a path was judged can lead anywhere. */
MUST_CHECK int kernel_open_place(const char *path);
/* A detached copy of the mounts at and below a path that has no symbolic link in it. */
MUST_CHECK int kernel_copy_mount(const char *path);

/* The small files of /proc and of cgroups, which take a value in a single write. */
PRINTF_LIKE(3, 4) bool kernel_set(int folder, const char *name, const char *format, ...);
MUST_CHECK bool kernel_get(int folder, const char *name, char *text, size_t size);
/* The number after `key` at the start of a line, or -1. The key "" reads a file of one number. */
int64_t kernel_get_number(int folder, const char *name, const char *key);

/* Closes every descriptor from `first` up, but for those in `kept`, which may hold -1. */
MUST_CHECK bool kernel_close_others(int first, const int *kept, size_t count);
