/* rowfence-gateway: the process that holds the APIs' secrets. gateway_spawn() starts it. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "common/file.h"
#include "gateway/gateway.h"
#include "gateway/server.h"

static void release_config(void *config)
{
    config_free(config);
}

static bool load_settings(const char *path, struct gateway_settings *settings, struct error *error)
{
    struct config *config = config_load(path, error);
    if (!config)
        return false;
    *settings = (struct gateway_settings){.state_dir = config->state_dir,
                                          .gateway = &config->gateway,
                                          .audit = &config->audit,
                                          .owner = config,
                                          .release = release_config};
    return true;
}

static void prepare_process(void)
{
    /* No core file, and no debugger of the same user, gets at the secrets in memory. */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

/* Fails if the parent has gone, which covers its dying before PR_SET_PDEATHSIG took effect. */
static bool report(const char *text)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return file_write_all(STDOUT_FILENO, text, strlen(text)) && dup2(nothing, STDOUT_FILENO) >= 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return command_fail(EXIT_USAGE, "`rowfence serve` and `rowfence run` start this program");
    prepare_process();
    struct error error;
    struct gateway *gateway = gateway_open(load_settings, argv[1], argv[2], &error);
    if (!gateway) {
        report(error.message);
        return EXIT_USAGE;
    }
    if (!report(GATEWAY_READY))
        raise(SIGTERM);
    gateway_serve(gateway);
    return EXIT_OK;
}
