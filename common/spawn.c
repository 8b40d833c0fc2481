#include "common/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t spawn_with_output(const struct spawn *spawn, int *output, struct error *error)
{
    const char *const *words = spawn->words;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_errno(error, "cannot make a pipe");
        return -1;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (spawn->input)
        posix_spawn_file_actions_adddup2(&actions, *spawn->input, STDIN_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (spawn->errors)
        posix_spawn_file_actions_adddup2(&actions, *spawn->errors, STDERR_FILENO);
    else if (!spawn->keeps_stderr)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (spawn->extra)
        posix_spawn_file_actions_adddup2(&actions, *spawn->extra, STDERR_FILENO + 1);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + (spawn->extra ? 2 : 1));
    if (spawn->folder)
        posix_spawn_file_actions_addchdir_np(&actions, spawn->folder);

    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t child = -1;
    int cause = posix_spawnp(&child, words[0], &actions, &attributes, (char **)words,
                             spawn->environment ? spawn->environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (cause != 0) {
        close(ends[0]);
        error_set(error, "cannot run %s: %s", words[0], strerror(cause));
        return -1;
    }
    *output = ends[0];
    return child;
}

int spawn_finish(pid_t child)
{
    int status = 0;
    kill(-child, SIGKILL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status;
}
