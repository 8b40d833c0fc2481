#include "prove/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"

enum {
    MAX_LOG_BYTES = 16 << 20
};

static void export_connection(PGconn *connection)
{
    PQconninfoOption *options = PQconninfo(connection);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        if (!option->envvar)
            continue;
        if (option->val && option->val[0] && strcmp(option->keyword, "service") != 0)
            setenv(option->envvar, option->val, true);
        else
            unsetenv(option->envvar);
    }
    PQconninfoFree(options);
}

static bool become(const struct passwd *account)
{
    return setgroups(0, NULL) == 0 && setgid(account->pw_gid) == 0 &&
           setuid(account->pw_uid) == 0 && chdir("/") == 0;
}

static _Noreturn void execute(const struct process *process, int log)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (process->connects_like)
        export_connection(process->connects_like);

    /* Its own session keeps Ctrl-C from it. The death signal comes last: setuid() clears it. */
    int input = process->input ? *process->input : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(log, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0 && setsid() >= 0 &&
        (!process->account || become(process->account)) && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0)
        execv(process->arguments[0], (char *const *)process->arguments);
    perror(process->arguments[0]);
    _exit(EXIT_FAILURE);
}

pid_t process_start(const struct process *process, struct error *error)
{
    AUTO_CLOSE int log = open(process->log_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    pid_t child = log < 0 ? -1 : fork();
    if (child == 0)
        execute(process, log);
    if (child < 0)
        error_errno(error, "cannot start %s", process->arguments[0]);
    return child;
}

bool process_failed(const char *program, const char *log_path, struct error *error)
{
    AUTO_BUF struct buf log = {0};
    if (!file_read(log_path, MAX_LOG_BYTES, &log, error))
        return false;
    while (log.length > 0 && log.data[log.length - 1] == '\n')
        buf_truncate(&log, log.length - 1);
    return error_set(error, "%s failed: %.600s", program, buf_text(&log));
}

bool process_run(const struct process *process, struct error *error)
{
    pid_t child = process_start(process, error);
    if (child < 0)
        return false;
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return error_errno(error, "cannot wait for %s", process->arguments[0]);
    return status == 0 || process_failed(basename(process->arguments[0]), process->log_path, error);
}
