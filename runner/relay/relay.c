#include "runner/relay/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runner/relay/passage.h"

/* False once the runner has gone. */
static bool await(int descriptor)
{
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {descriptor, POLLIN, 0}};
    return TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) > 0 && !watched[0].revents;
}

/* Returns the runner's connection, or -1. */
static int await_runner(const char *state_dir, const char *socket_name, struct error *error)
{
    AUTO_CLOSE int door = handoff_listen(state_dir, socket_name, error);
    if (door < 0)
        return -1;
    puts("ready");
    fflush(stdout);
    int runner = await(door) ? accept4(door, NULL, NULL, SOCK_CLOEXEC) : -1;
    AUTO_FREE char *path = xasprintf("%s/%s", state_dir, socket_name);
    unlink(path);
    if (runner < 0)
        error_set(error, "the runner left before it handed over its listener");
    return runner;
}

bool relay_serve(const struct runner_options *options, const char *state_dir,
                 const char *socket_name, struct error *error)
{
    /* The passages' threads use it until the process exits. */
    static struct relay relay;
    relay = (struct relay){.options = options, .state_dir = state_dir};
    signal(SIGPIPE, SIG_IGN);
    clearenv(); /* libpq would take the upstream's PG* variables for the remote proxy's */

    AUTO_CLOSE int runner = await_runner(state_dir, socket_name, error);
    if (runner < 0 || !handoff_receive(runner, &relay.handoff, error))
        return false;
    while (await(relay.handoff.listeners[0])) {
        int client = accept4(relay.handoff.listeners[0], NULL, NULL, SOCK_CLOEXEC);
        if (client < 0)
            continue;
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        passage_start(&relay, client);
    }
    return true;
}
