#include "prove/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "prove/process.h"

enum {
    NEWER_VERSIONS_TRIED = 20,
    OPEN_FOLDERS = 16,
};

static const int ending_signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};

/* The janitor cleans up once the pipe's writing end is closed, which even SIGKILL does. */
static volatile sig_atomic_t janitor_id;
static volatile sig_atomic_t janitor_pipe;

const char *scratch_path(const struct scratch *scratch, const char *name)
{
    return arena_printf(scratch->arena, "%s/%s", scratch->folder, name);
}

const char *scratch_program(const struct scratch *scratch, const char *name)
{
    return arena_printf(scratch->arena, "%s/%s", scratch->programs, name);
}

static bool try_programs(struct scratch *scratch, const char *folder)
{
    scratch->programs = folder;
    return access(scratch_program(scratch, scratch->url ? "pg_dump" : "initdb"), X_OK) == 0;
}

static bool find_programs(struct scratch *scratch, int major, struct error *error)
{
    const char *chosen = getenv("PG_BIN");
    if (chosen && chosen[0])
        return try_programs(scratch, chosen) ||
               error_set(error, "PG_BIN is %s, which lacks PostgreSQL's programs", chosen);

    struct arena *arena = scratch->arena;
    for (int version = major; version <= major + NEWER_VERSIONS_TRIED; version++)
        if (try_programs(scratch, arena_printf(arena, "/usr/lib/postgresql/%d/bin", version)) ||
            try_programs(scratch, arena_printf(arena, "/usr/pgsql-%d/bin", version)))
            return true;
    const char *path = getenv("PATH");
    for (char *rest = arena_strdup(arena, path ? path : ""); rest;) {
        const char *folder = strsep(&rest, ":");
        if (folder[0] == '/' && try_programs(scratch, folder))
            return true;
    }
    return error_set(error,
                     "cannot find the programs of PostgreSQL %d or newer; install postgresql-%d, "
                     "or set PG_BIN to their folder (with --scratch, the client programs suffice)",
                     major, major);
}

static bool make_folders(struct scratch *scratch, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    char *top = arena_printf(scratch->arena, "%s/rowfence-prove-XXXXXX",
                             temporary && temporary[0] == '/' ? temporary : "/tmp");
    if (!mkdtemp(top))
        return error_errno(error, "cannot make %s", top);
    scratch->folder = top;
    scratch->server_folder = scratch_path(scratch, "pg");
    return true;
}

/* The server trusts whoever reaches its socket, which the folder's mode limits to its account. */
static bool make_server_folder(struct scratch *scratch, struct error *error)
{
    const struct passwd *account = scratch->account;
    if (mkdir(scratch->server_folder, 0700) != 0 ||
        (account && (chown(scratch->server_folder, account->pw_uid, account->pw_gid) != 0 ||
                     chmod(scratch->folder, 0711) != 0)))
        return error_errno(error, "cannot make %s", scratch->server_folder);
    return true;
}

static const char *data_folder(const struct scratch *scratch)
{
    return scratch_path(scratch, "pg/data");
}

static bool run_as_server(const struct scratch *scratch, const char *const *arguments,
                          struct error *error)
{
    struct process process = {.arguments = arguments,
                              .log_path = scratch_path(scratch, "server.log"),
                              .account = scratch->account};
    return process_run(&process, error);
}

static bool start_server(const struct scratch *scratch, struct error *error)
{
    const char *initdb[] = {scratch_program(scratch, "initdb"),
                            "--pgdata",
                            data_folder(scratch),
                            "--username=postgres",
                            "--auth=trust",
                            "--encoding=UTF8",
                            "--locale=C",
                            "--no-sync",
                            NULL};
    /* pg_ctl hands these to a shell, so no path is among them: `..` is the server's folder. */
    const char *pg_ctl[] = {scratch_program(scratch, "pg_ctl"),
                            "start",
                            "--silent",
                            "--wait",
                            "--pgdata",
                            data_folder(scratch),
                            "--options",
                            "-h '' -k .. -p 5432 -F -c full_page_writes=off -c autovacuum=off",
                            NULL};
    return run_as_server(scratch, initdb, error) && run_as_server(scratch, pg_ctl, error);
}

static PGconn *connect_to(const struct scratch *scratch, const char *database, struct error *error)
{
    if (scratch->url)
        return sql_connect(scratch->url, database, "the --scratch server", error);
    return sql_connect_local(scratch->server_folder, "postgres", database ? database : "postgres",
                             "the private copy", error);
}

static bool remove_databases(const struct scratch *scratch, struct error *error)
{
    if (!scratch->url) {
        const char *pg_ctl[] = {scratch_program(scratch, "pg_ctl"),
                                "stop",
                                "--mode=immediate",
                                "--pgdata",
                                data_folder(scratch),
                                NULL};
        return access(scratch_path(scratch, "pg/data/postmaster.pid"), F_OK) != 0 ||
               run_as_server(scratch, pg_ctl, error);
    }
    AUTO_CONNECTION PGconn *connection = connect_to(scratch, NULL, error);
    bool removed = connection != NULL;
    for (size_t i = 0; removed && i < SCRATCH_DATABASE_COUNT; i++)
        removed = sql_execute(connection, error, "DROP DATABASE IF EXISTS %s WITH (FORCE)",
                              scratch->names[i]);
    return removed;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

static _Noreturn void be_janitor(const struct scratch *scratch, int pipe_end)
{
    setsid();
    dup2(pipe_end, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    char nothing;
    while (read(STDIN_FILENO, &nothing, 1) < 0 && errno == EINTR)
        continue;

    struct error error;
    if (!remove_databases(scratch, &error))
        fprintf(stderr, "rowfence: the private copy %s may remain: %s\n",
                scratch->names[SCRATCH_COPY], error.message);
    if (nftw(scratch->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) != 0)
        fprintf(stderr, "rowfence: cannot remove %s: %s\n", scratch->folder, strerror(errno));
    _exit(EXIT_SUCCESS);
}

static void wait_for_janitor(void)
{
    if (janitor_id <= 0)
        return;
    close(janitor_pipe);
    waitpid(janitor_id, NULL, 0);
    janitor_id = 0;
}

static void end_cleanly(int number)
{
    wait_for_janitor();
    raise(number);
}

/* The janitor inherits `blocked` and keeps it so, which makes it deaf to those signals. */
static bool start_janitor(const struct scratch *scratch, const sigset_t *blocked,
                          struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(error, "cannot make a pipe");
    janitor_id = fork();
    if (janitor_id == 0)
        be_janitor(scratch, ends[0]);
    if (janitor_id < 0)
        return error_errno(error, "cannot start a process");
    close(ends[0]);
    janitor_pipe = ends[1];

    struct sigaction action = {
        .sa_handler = end_cleanly, .sa_mask = *blocked, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++) {
        struct sigaction before;
        sigaction(ending_signals[i], &action, &before);
        if (ending_signals[i] == SIGHUP && before.sa_handler == SIG_IGN) /* under nohup */
            signal(SIGHUP, SIG_IGN);
    }
    return true;
}

static bool choose_names(struct scratch *scratch, struct error *error)
{
    uint64_t random = 0;
    if (getentropy(&random, sizeof random) != 0)
        return error_errno(error, "cannot get random bytes");
    for (size_t i = 0; i < SCRATCH_DATABASE_COUNT; i++)
        scratch->names[i] =
            arena_printf(scratch->arena, "rowfence_prove_%016" PRIx64 "_%zu", random, i);
    return true;
}

static bool prepare_server(struct scratch *scratch, struct error *error)
{
    if (scratch->url) {
        AUTO_CONNECTION PGconn *connection = connect_to(scratch, NULL, error);
        return connection != NULL;
    }
    /* PostgreSQL refuses to run as root. */
    if (geteuid() != 0)
        return true;
    scratch->account = getpwnam("postgres");
    if (!scratch->account)
        scratch->account = getpwnam("nobody");
    return scratch->account || error_set(error, "there is no account to run PostgreSQL as; run "
                                                "prove as an ordinary user, or give --scratch");
}

bool scratch_open(struct scratch *scratch, struct arena *arena, const char *url, int source_version,
                  struct error *error)
{
    *scratch = (struct scratch){.arena = arena, .url = url};
    if (!find_programs(scratch, source_version / 10000, error) || !choose_names(scratch, error) ||
        !prepare_server(scratch, error))
        return false;

    /* A server that is half started cannot be stopped, so signals wait until it is up. */
    sigset_t ending;
    sigset_t before;
    sigemptyset(&ending);
    for (size_t i = 0; i < COUNT_OF(ending_signals); i++)
        sigaddset(&ending, ending_signals[i]);
    sigprocmask(SIG_BLOCK, &ending, &before);
    bool opened = make_folders(scratch, error) && start_janitor(scratch, &ending, error) &&
                  (url || (make_server_folder(scratch, error) && start_server(scratch, error)));
    sigprocmask(SIG_SETMASK, &before, NULL);
    return opened;
}

void scratch_close(struct scratch *scratch)
{
    wait_for_janitor();
    *scratch = (struct scratch){0};
}

bool scratch_create(const struct scratch *scratch, enum scratch_database database,
                    const char *options, struct error *error)
{
    AUTO_CONNECTION PGconn *connection = connect_to(scratch, NULL, error);
    struct error cause;
    return connection &&
           (sql_execute(connection, &cause, "CREATE DATABASE %s TEMPLATE template0 %s",
                        scratch->names[database], options) ||
            error_set(error, "cannot create a database for the private copy%s: %s",
                      scratch->url ? " (the role of --scratch needs CREATEDB)" : "",
                      cause.message));
}

bool scratch_clone(const struct scratch *scratch, enum scratch_database original,
                   enum scratch_database database, struct error *error)
{
    AUTO_CONNECTION PGconn *connection = connect_to(scratch, NULL, error);
    return connection &&
           sql_execute(connection, error, "DROP DATABASE IF EXISTS %s WITH (FORCE)",
                       scratch->names[database]) &&
           sql_execute(connection, error, "CREATE DATABASE %s TEMPLATE %s",
                       scratch->names[database], scratch->names[original]);
}

PGconn *scratch_connect(const struct scratch *scratch, enum scratch_database database,
                        struct error *error)
{
    return connect_to(scratch, scratch->names[database], error);
}
