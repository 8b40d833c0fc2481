/* Linked into programs that must start quickly, so it uses neither libcurl nor OpenSSL. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "gateway/gateway.h"
#include "gateway/spawn.h"

pid_t spawn_with_output(const char *const *words, const char *folder, bool keep_stderr, int *output,
                        struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_errno(error, "cannot make a pipe");
        return -1;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!keep_stderr)
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    if (folder)
        posix_spawn_file_actions_addchdir_np(&actions, folder);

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
    int cause = posix_spawnp(&child, words[0], &actions, &attributes, (char **)words, environ);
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

pid_t gateway_spawn(const char *config_path, const char *socket_name, struct error *error)
{
    AUTO_FREE char *program = file_find_program("rowfence-gateway", error);
    if (!program)
        return -1;
    const char *const words[] = {program, config_path, socket_name, NULL};
    AUTO_CLOSE int output = -1;
    pid_t child = spawn_with_output(words, NULL, true, &output, error);
    if (child < 0)
        return -1;

    AUTO_BUF struct buf report = {0};
    if (file_read_descriptor(output, "the gateway's report", sizeof *error, &report, error)) {
        if (strcmp(buf_text(&report), GATEWAY_READY) == 0)
            return child;
        error_set(error, "cannot start the API gateway: %s",
                  report.length ? report.data : "it ended without saying why");
    }
    spawn_finish(child);
    return -1;
}
