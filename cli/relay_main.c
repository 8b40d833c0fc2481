/* rowfence-relay CONFIGURATION SOCKET_NAME: started by `rowfence run` to reach a remote proxy. */
#include <unistd.h>

#include "cli/arguments.h"
#include "runner/relay/relay.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return command_fail(EXIT_USAGE, "this program is started by `rowfence run`");
    struct error error;
    struct config *config = config_load(argv[1], &error);
    bool served = config && relay_serve(&config->sandbox, config->state_dir, argv[2], &error);
    /* Sessions may still be running, so the libraries must not be torn down under them. */
    _exit(served ? EXIT_OK : command_fail(EXIT_USAGE, "%s", error.message));
}
