/* rowfence-core: every command but `run`. Users reach it through `rowfence`. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "common/spelling.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"check", command_check},   {"harden", command_harden},   {"init", command_init},
    {"log", command_log},       {"mcp", command_mcp},         {"prove", command_prove},
    {"revoke", command_revoke}, {"rewrite", command_rewrite}, {"serve", command_serve},
    {"token", command_token},   {"verify", command_verify},
};

/* Output cut short by a full disk must not pass for a whole token, configuration or script. */
static int finish_output(int status)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return command_fail(EXIT_USAGE, "cannot write the output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    const char *names[COUNT_OF(commands) + 1] = {"run"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return finish_output(commands[i].run(argc - 1, argv + 1));
        names[i + 1] = commands[i].name;
    }
    const char *meant = spelling_nearest(name, names, COUNT_OF(names));
    if (meant)
        return command_fail(EXIT_USAGE, "unknown command \"%s\"; did you mean `rowfence %s`?", name,
                            meant);
    return command_fail(EXIT_USAGE, "unknown command \"%s\"; `rowfence --help` lists them", name);
}
