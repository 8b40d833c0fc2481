#include "prove/subject.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "common/handoff.h"
#include "prove/process.h"

enum {
    PROXY_START_LIMIT_US = 120 * 1000 * 1000,
    PROXY_POLL_US = 10 * 1000,
};

static int listen_in(const char *folder, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%s/.s.PGSQL.5432", folder);
    if ((size_t)length >= sizeof address.sun_path) {
        error_set(error, "%s is too long a path for a socket; choose a shorter TMPDIR", folder);
        return -1;
    }
    unlink(address.sun_path); /* an earlier proxy's */
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    error_errno(error, "cannot listen in %s", folder);
    close_at(&listener);
    return -1;
}

/* Returns the connection over which to hand it a listener, or -1. */
static int start_own_proxy(struct subject *subject, const struct scratch *scratch,
                           struct error *error)
{
    const struct prove_options *options = subject->options;
    const char *name = arena_printf(scratch->arena, "prove-%d.sock", (int)getpid());
    AUTO_FREE char *program = file_find_program("rowfence", error);
    if (!program)
        return -1;
    const char *arguments[] = {program,     "serve", "-c", options->config_path,
                               "--private", name,    NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_errno(error, "cannot make a pipe");
        return -1;
    }
    struct process process = {.arguments = arguments,
                              .input = &ends[0],
                              .log_path = arena_printf(scratch->arena, "%s.log", subject->folder)};
    subject->own_proxy = process_start(&process, error);
    subject->lifeline = ends[1];
    close(ends[0]);

    int64_t deadline = clock_steady_us() + PROXY_START_LIMIT_US;
    while (subject->own_proxy > 0 && clock_steady_us() < deadline) {
        int handoff_socket = handoff_connect(options->state_dir, name, error);
        if (handoff_socket >= 0)
            return handoff_socket;
        if (waitpid(subject->own_proxy, NULL, WNOHANG) != 0) {
            subject->own_proxy = 0;
            process_failed("the proxy", process.log_path, error);
        }
        usleep(PROXY_POLL_US);
    }
    return -1;
}

bool subject_open(struct subject *subject, const struct prove_options *options,
                  const struct scratch *scratch, const char *name, struct error *error)
{
    *subject = (struct subject){.options = options, .folder = scratch_path(scratch, name)};
    if (options->against)
        return true;

    if (!file_make_private_folder(subject->folder, error))
        return false;
    AUTO_CLOSE int listener = listen_in(subject->folder, error);
    if (listener < 0)
        return false;
    subject->handoff_socket = handoff_connect(options->state_dir, HANDOFF_PROXY_SOCKET, error);
    if (subject->handoff_socket < 0)
        subject->handoff_socket = start_own_proxy(subject, scratch, error);
    subject->has_handoff = subject->handoff_socket >= 0;

    struct handoff handoff = {.may_write = true,
                              .started_us = clock_wall_us(),
                              .listeners = {listener},
                              .listener_count = 1};
    handoff_set_claims(&handoff, options->claims);
    snprintf(handoff.tenant, sizeof handoff.tenant, "%s", options->tenant);
    snprintf(handoff.run, sizeof handoff.run, HANDOFF_PROOF_RUN "%d", (int)getpid());
    return subject->has_handoff && handoff_send(subject->handoff_socket, &handoff, error);
}

static const char *subject_name(const struct subject *subject)
{
    return subject->options->against ? "the --against connection" : "the proxy";
}

PGconn *subject_connect(const struct subject *subject, const char *database, struct error *error)
{
    const struct prove_options *options = subject->options;
    if (options->against) {
        PGconn *connection = sql_connect(options->against, NULL, subject_name(subject), error);
        if (connection) {
            sql_try(connection, "SET statement_timeout = %lld", (long long)options->timeout_ms);
            /* So that an interrupted run does not leave a write holding its locks. */
            sql_try(connection, "SET client_connection_check_interval = '1s'");
        }
        return connection;
    }
    PGconn *connection =
        sql_connect_local(subject->folder, "prove", database, subject_name(subject), error);
    char reason[512];
    ssize_t length =
        connection ? 0 : recv(subject->handoff_socket, reason, sizeof reason, MSG_DONTWAIT);
    if (length > 0)
        error_set(error, "the proxy will not serve this tenant: %.*s", (int)length, reason);
    return connection;
}

void subject_close(struct subject *subject)
{
    if (subject->has_handoff)
        close(subject->handoff_socket);
    if (subject->lifeline > 0)
        close(subject->lifeline);
    if (subject->own_proxy > 0)
        waitpid(subject->own_proxy, NULL, 0);
    *subject = (struct subject){0};
}
