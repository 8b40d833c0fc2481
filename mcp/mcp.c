#include "mcp/mcp.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "mcp/http/server.h"
#include "mcp/stdio.h"
#include "mcp/tools/run_code.h"

enum {
    MOST_DESCRIPTORS = 4096 /* it also bounds the requests that are being read */
};

/*
 * libpq's variables describe the upstream server, and stay for a private proxy. Here, PGHOSTADDR
 * would send callers' credentials to that server.
 */
static char **environment_without_libpq(struct arena *arena)
{
    LIST_OF(char *) kept = {0};
    for (char **entry = environ; *entry; entry++) {
        if (strncmp(*entry, "PG", 2) != 0)
            LIST_ADD(arena, kept, *entry);
    }
    LIST_ADD(arena, kept, NULL);
    return kept.items;
}

/* Returns a descriptor that is readable once the process is told to end. */
static int prepare_process(void)
{
    /* No core file, and no debugger of the same user, gets at callers' credentials. */
    prctl(PR_SET_DUMPABLE, 0);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max < MOST_DESCRIPTORS ? files.rlim_max : MOST_DESCRIPTORS;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    return signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool serve_calls(struct mcp_server *server, struct error *error)
{
    AUTO_CLOSE int signals = prepare_process();
    if (signals < 0)
        return error_errno(error, "cannot watch for signals");
    server->link = proxy_link_open(server->options, error);
    struct calls calls;
    if (!server->link || !calls_open(&calls, server, error))
        return false;
    bool served = server->options->http ? http_serve(&calls, signals, error)
                                        : stdio_serve(&calls, signals, error);
    calls_close(&calls);
    return served;
}

bool mcp_serve(struct mcp_options *options, struct error *error)
{
    struct mcp_server server = {.options = options};
    if (options->own_claims &&
        !(server.own_token = own_token_open(options->state_dir, options->own_claims, error)))
        return false;
    signal(SIGCHLD, SIG_DFL);
    server.languages = run_code_find_languages(options->sandbox);
    server.call_slots = slots_new(CALLS_MAX, CALLS_MAX_PER_TENANT);
    server.run_slots = slots_new(RUNS_MAX, RUNS_MAX_PER_TENANT);

    AUTO_ARENA struct arena arena = {0};
    char **original = environ;
    options->environment = original;
    environ = environment_without_libpq(&arena);
    bool served = serve_calls(&server, error);
    environ = original;

    proxy_link_close(server.link);
    own_token_close(server.own_token);
    slots_free(server.run_slots);
    slots_free(server.call_slots);
    return served;
}
